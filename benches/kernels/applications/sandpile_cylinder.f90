! A sandpile on a cylinder: full cells topple onto their neighbours, and grains fall off the two rims.
module sandpile
  implicit none
contains
  subroutine topple(grains, topplings)
    integer, intent(inout) :: grains(:, :), topplings(:, :)
    integer :: spill(size(grains, 1), size(grains, 2))

    spill = merge(1, 0, grains >= 4)
    grains = grains - 4 * spill + cshift(spill, 1, dim=1) + cshift(spill, -1, dim=1) &
             + eoshift(spill, 1, dim=2) + eoshift(spill, -1, dim=2)
    topplings = topplings + spill
  end subroutine
end module

module harness
  use iso_c_binding
  implicit none
  interface
    type(c_ptr) function ints(count, low, high) bind(C)
      import
      integer(c_long), value :: count
      integer(c_int), value :: low, high
    end function
    subroutine start_clock() bind(C, name="start")
    end subroutine
    subroutine stop_clock() bind(C, name="stop")
    end subroutine
  end interface
end module

integer(c_int) function timed_size() bind(C)
  use iso_c_binding
  timed_size = 320
end function

subroutine run(n) bind(C)
  use harness
  use sandpile
  implicit none
  integer(c_int), value :: n
  integer, pointer, contiguous :: grains(:, :), topplings(:, :)
  integer :: around, along, sweep

  around = n + 2
  along = n - n / 4
  call c_f_pointer(ints(int(around * along, c_long), 0, 6), grains, [around, along])
  call c_f_pointer(ints(int(around * along, c_long), 0, 0), topplings, [around, along])
  call start_clock()
  do sweep = 1, n / 2 + 1
    !dir$ noinline
    call topple(grains, topplings)
  end do
  call stop_clock()
end subroutine
