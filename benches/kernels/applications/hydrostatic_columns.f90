! Hydrostatic pressure down each column of an ocean, with the two horizontal loops collapsed.
! build: -fopenmp
module ocean
  implicit none
contains
  subroutine hydrostatic(nx, ny, nz, height, temp, salt, dz, pressure)
    integer, intent(in) :: nx, ny, nz
    real(4), intent(in) :: height(nx, ny), temp(nx, ny, nz), salt(nx, ny, nz), dz(nz)
    real(4), intent(out) :: pressure(nx, ny, nz)
    real(4), parameter :: gravity = 9.81, rho0 = 1026.0
    real(4) :: above, rho, layer
    integer :: i, j, k

    !$omp parallel do collapse(2) private(k, above, rho, layer)
    do j = 1, ny
      do i = 1, nx
        above = gravity * rho0 * height(i, j)
        do k = 1, nz
          rho = rho0 + 0.78 * salt(i, j, k) - temp(i, j, k) * (0.06 + 0.005 * temp(i, j, k))
          layer = gravity * rho * dz(k)
          pressure(i, j, k) = above + 0.5 * layer
          above = above + layer
        end do
      end do
    end do
    !$omp end parallel do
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
  timed_size = 280
end function

subroutine run(n) bind(C)
  use harness
  use ocean
  implicit none
  integer(c_int), value :: n
  real(4), pointer, contiguous :: height(:, :), temp(:, :, :), salt(:, :, :), dz(:), pressure(:, :, :)
  integer :: nx, ny, nz, step

  nx = n / 3 + 2
  ny = n / 6 + 1
  nz = n / 14 + 2
  call c_f_pointer(floats(int(nx * ny, c_long)), height, [nx, ny])
  call c_f_pointer(floats(int(nx * ny * nz, c_long)), temp, [nx, ny, nz])
  call c_f_pointer(floats(int(nx * ny * nz, c_long)), salt, [nx, ny, nz])
  call c_f_pointer(floats(int(nz, c_long)), dz, [nz])
  call c_f_pointer(floats(int(nx * ny * nz, c_long)), pressure, [nx, ny, nz])
  call start_clock()
  do step = 1, n - n / 4
    !dir$ noinline
    call hydrostatic(nx, ny, nz, height, temp, salt, dz, pressure)
  end do
  call stop_clock()
end subroutine
