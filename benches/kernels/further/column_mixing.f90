! Implicit vertical mixing, one column at a time: helpers fill and solve a tridiagonal system in the module's work arrays.
module mixing
  implicit none
  real(8), allocatable :: lower(:), diag(:), upper(:), rhs(:), gam(:)
contains
  subroutine mixing_init(nz)
    integer, intent(in) :: nz
    allocate(lower(nz), diag(nz), upper(nz), rhs(nz), gam(nz))
  end subroutine

  subroutine mixing_end()
    deallocate(lower, diag, upper, rhs, gam)
  end subroutine

  subroutine assemble(nz, dt, kappa, dz)
    integer, intent(in) :: nz
    real(8), intent(in) :: dt, kappa(:), dz(:)
    real(8) :: exchange
    integer :: k

    lower(1) = 0
    upper(nz) = 0
    do k = 1, nz - 1
      exchange = 2 * dt * kappa(k) / (dz(k) + dz(k+1))
      upper(k) = -exchange
      lower(k+1) = -exchange
    end do
    do k = 1, nz
      diag(k) = dz(k) - lower(k) - upper(k)
    end do
  end subroutine

  subroutine tridiagonal(n, a, b, c, r, x)
    integer, intent(in) :: n
    real(8), intent(in) :: a(n), b(n), c(n), r(n)
    real(8), intent(out) :: x(:)
    real(8) :: bet
    integer :: k

    bet = 1 / b(1)
    x(1) = r(1) * bet
    do k = 2, n
      gam(k) = c(k-1) * bet
      bet = 1 / (b(k) - a(k) * gam(k))
      x(k) = (r(k) - a(k) * x(k-1)) * bet
    end do
    do k = n - 1, 1, -1
      x(k) = x(k) - gam(k+1) * x(k+1)
    end do
  end subroutine

  subroutine mix_columns(ncol, nz, ntr, dt, kappa, dz, flux, tracer)
    integer, intent(in) :: ncol, nz, ntr
    real(8), intent(in) :: dt, kappa(ncol, nz), dz(ncol, nz), flux(ncol, ntr)
    real(8), intent(inout) :: tracer(ncol, nz, ntr)
    integer :: i, k, m

    do i = 1, ncol
      call assemble(nz, dt, kappa(i, :), dz(i, :))
      do m = 1, ntr
        do k = 1, nz
          rhs(k) = dz(i, k) * tracer(i, k, m)
        end do
        rhs(1) = rhs(1) + dt * flux(i, m)
        call tridiagonal(nz, lower, diag, upper, rhs, tracer(i, :, m))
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
contains
  function random(count) result(values)
    integer, intent(in) :: count
    real(8), pointer, contiguous :: values(:)
    call c_f_pointer(doubles(int(count, c_long)), values, [count])
  end function
end module

integer(c_int) function timed_size() bind(C)
  use iso_c_binding
  timed_size = 1100
end function

subroutine run(n) bind(C)
  use harness
  use mixing
  implicit none
  integer(c_int), value :: n
  real(8), pointer, contiguous :: kappa(:), dz(:), flux(:), tracer(:)
  integer :: nz, ntr, step

  nz = min(n, 30)
  ntr = mod(n, 3) + 1
  kappa => random(n * nz)
  dz => random(n * nz)
  flux => random(n * ntr)
  tracer => random(n * nz * ntr)
  call mixing_init(nz)
  call start_clock()
  do step = 1, merge(180, 2, n == 1100)
    !dir$ noinline
    call mix_columns(n, nz, ntr, 0.1d0, kappa, dz, flux, tracer)
  end do
  call stop_clock()
  call mixing_end()
end subroutine
