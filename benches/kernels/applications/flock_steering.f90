! The steering of each bird in a flock: away from near birds and towards far ones.
module flock
  implicit none
contains
  subroutine steer(state, birds, spacing, push)
    real(8), intent(in) :: state(:), spacing
    integer, intent(in) :: birds
    real(8), intent(out) :: push(:, :)
    real(8) :: place(3, birds), offset(3, birds), gap(birds), pull(birds)
    integer :: i

    place = reshape(state, [3, birds])
    do i = 1, birds
      offset = place - spread(place(:, i), 2, birds)
      gap = norm2(offset, dim=1)
      pull = (gap - spacing) / (gap * gap + 0.01d0)
      push(:, i) = sum(offset * spread(pull, 1, 3), dim=2) / birds
    end do
  end subroutine
end module

module harness
  use iso_c_binding
  implicit none
  interface
    type(c_ptr) function doubles(count) bind(C)
      import
      integer(c_long), value :: count
    end function
    subroutine start_clock() bind(C, name="start")
    end subroutine
    subroutine stop_clock() bind(C, name="stop")
    end subroutine
  end interface
end module

integer(c_int) function timed_size() bind(C)
  use iso_c_binding
  timed_size = 300
end function

subroutine run(n) bind(C)
  use harness
  use flock
  implicit none
  integer(c_int), value :: n
  real(8), pointer, contiguous :: state(:), push(:, :)
  integer :: birds

  birds = 3 * n + 1
  call c_f_pointer(doubles(3_c_long * birds), state, [3 * birds])
  call c_f_pointer(doubles(3_c_long * birds), push, [3, birds])
  call start_clock()
  !dir$ noinline
  call steer(state, birds, 0.3d0, push)
  call stop_clock()
end subroutine
