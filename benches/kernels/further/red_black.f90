! Red-black successive over-relaxation on a grid with ghost cells: a colour loop and a step of two.
module relaxation
  implicit none
contains
  subroutine red_black(nx, ny, sweeps, omega, p, rhs)
    integer, intent(in) :: nx, ny, sweeps
    real, intent(in) :: omega, rhs(nx, ny)
    real, intent(inout) :: p(0:nx+1, 0:ny+1)
    integer :: i, j, colour, sweep

    do sweep = 1, sweeps
      do colour = 0, 1
        do j = 1, ny
          do i = 1 + mod(j + colour, 2), nx, 2
            p(i, j) = (1 - omega) * p(i, j) + 0.25 * omega * (p(i-1, j) + p(i+1, j) + p(i, j-1) + p(i, j+1) - rhs(i, j))
          end do
        end do
      end do
    end do
  end subroutine
end module

module harness
  use iso_c_binding
  implicit none
  interface
    type(c_ptr) function floats(count) bind(C)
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
  timed_size = 1900
end function

subroutine run(n) bind(C)
  use harness
  use relaxation
  implicit none
  integer(c_int), value :: n
  real, pointer, contiguous :: p(:), rhs(:)
  integer :: nx

  nx = n + n / 9 + 1
  call c_f_pointer(floats(int((nx + 2) * (n + 2), c_long)), p, [(nx + 2) * (n + 2)])
  call c_f_pointer(floats(int(nx * n, c_long)), rhs, [nx * n])
  call start_clock()
  !dir$ noinline
  call red_black(nx, n, n / 80 + 2, 1.5, p, rhs)
  call stop_clock()
end subroutine
