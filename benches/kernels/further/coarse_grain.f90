! Multigrid by aggregation on a field stored by cell number: sum the cells into boxes, then correct each cell from its box.
module aggregation
  implicit none
contains
  subroutine correct(nx, ny, nz, ratio, residual, volume, coarse, phi)
    integer, intent(in) :: nx, ny, nz, ratio
    real(8), intent(in) :: residual(0:nx*ny*nz-1), volume(0:nx*ny*nz-1)
    real(8), intent(out) :: coarse(0:(nx-1)/ratio, 0:(ny-1)/ratio, 0:(nz-1)/ratio)
    real(8), intent(inout) :: phi(0:nx*ny*nz-1)
    integer :: cell, i, j, k

    coarse = 0
    do cell = 0, nx*ny*nz - 1
      i = mod(cell, nx) / ratio
      j = mod(cell / nx, ny) / ratio
      k = cell / (nx*ny) / ratio
      coarse(i, j, k) = coarse(i, j, k) + residual(cell) * volume(cell)
    end do
    do cell = 0, nx*ny*nz - 1
      i = mod(cell, nx) / ratio
      j = mod(cell / nx, ny) / ratio
      k = cell / (nx*ny) / ratio
      phi(cell) = phi(cell) + 0.7d0 * coarse(i, j, k) / ratio**3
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
  use aggregation
  implicit none
  integer(c_int), value :: n
  real(8), pointer, contiguous :: residual(:), volume(:), coarse(:), phi(:)
  integer :: nx, ny, nz, ratio, cells, boxes, pass

  nx = n / 2 + 3
  ny = n / 3 + 1
  nz = n / 8 + 1
  ratio = 4 - mod(n, 3)
  cells = nx * ny * nz
  boxes = ((nx - 1) / ratio + 1) * ((ny - 1) / ratio + 1) * ((nz - 1) / ratio + 1)
  call c_f_pointer(doubles(int(cells, c_long)), residual, [cells])
  call c_f_pointer(doubles(int(cells, c_long)), volume, [cells])
  call c_f_pointer(doubles(int(cells, c_long)), phi, [cells])
  call c_f_pointer(doubles(int(boxes, c_long)), coarse, [boxes])
  call start_clock()
  do pass = 1, n / 60 + 1
    !dir$ noinline
    call correct(nx, ny, nz, ratio, residual, volume, coarse, phi)
  end do
  call stop_clock()
end subroutine
