! Time steps of the linear shallow-water equations, on a derived type with allocatable components.
module ocean
  implicit none
  type :: basin
    integer :: nx, ny
    real(8) :: dt, dx, depth
    real(8), allocatable :: h(:, :), u(:, :), v(:, :)
  end type
  real(8), parameter :: g = 9.81d0
contains
  subroutine advance(b, steps)
    type(basin), intent(inout) :: b
    integer, intent(in) :: steps
    integer :: i, j, step

    do step = 1, steps
      do j = 1, b%ny
        do i = 1, b%nx - 1
          b%u(i, j) = b%u(i, j) - g * b%dt / b%dx * (b%h(i+1, j) - b%h(i, j))
        end do
      end do
      do j = 1, b%ny - 1
        do i = 1, b%nx
          b%v(i, j) = b%v(i, j) - g * b%dt / b%dx * (b%h(i, j+1) - b%h(i, j))
        end do
      end do
      do j = 1, b%ny
        do i = 1, b%nx
          b%h(i, j) = b%h(i, j) - b%depth * b%dt / b%dx * (b%u(i, j) - b%u(i-1, j) + b%v(i, j) - b%v(i, j-1))
        end do
      end do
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
  timed_size = 1200
end function

subroutine run(n) bind(C)
  use harness
  use ocean
  implicit none
  integer(c_int), value :: n
  real(8), pointer :: height(:, :)
  type(basin) :: b

  b%nx = n + n / 6 + 1
  b%ny = n
  b%dt = 0.01d0
  b%dx = 1
  b%depth = 10
  call c_f_pointer(doubles(int(b%nx * n, c_long)), height, [b%nx, n])
  allocate(b%h, source=height)
  allocate(b%u(0:b%nx, n), b%v(b%nx, 0:n), source=0d0)
  call start_clock()
  !dir$ noinline
  call advance(b, n / 30 + 2)
  call stop_clock()
  height = b%h
end subroutine
