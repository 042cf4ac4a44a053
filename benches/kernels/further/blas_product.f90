! C = alpha op(A) B + beta C in the manner of the BLAS: a flag for the transpose, and special cases for the scalars.
subroutine general_product(trans, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
  implicit none
  character, intent(in) :: trans
  integer, intent(in) :: m, n, k, lda, ldb, ldc
  double precision, intent(in) :: alpha, beta, a(lda, *), b(ldb, *)
  double precision, intent(inout) :: c(ldc, *)
  double precision :: t
  integer :: i, j, l

  if (m == 0 .or. n == 0) return
  if (trans == 'N') then
    do j = 1, n
      if (beta == 0) then
        do i = 1, m
          c(i, j) = 0
        end do
      else if (beta /= 1) then
        do i = 1, m
          c(i, j) = beta * c(i, j)
        end do
      end if
      do l = 1, k
        t = alpha * b(l, j)
        do i = 1, m
          c(i, j) = c(i, j) + t * a(i, l)
        end do
      end do
    end do
  else
    do j = 1, n
      do i = 1, m
        t = 0
        do l = 1, k
          t = t + a(l, i) * b(l, j)
        end do
        if (beta == 0) then
          c(i, j) = alpha * t
        else
          c(i, j) = alpha * t + beta * c(i, j)
        end if
      end do
    end do
  end if
end subroutine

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
  timed_size = 560
end function

subroutine run(n) bind(C)
  use harness
  implicit none
  integer(c_int), value :: n
  real(8), pointer, contiguous :: a(:), b(:), c(:)
  integer :: m, k, ld

  m = n + n / 8
  k = n + n / 5 + 1
  ld = k + 2
  call c_f_pointer(doubles(int(ld * k, c_long)), a, [ld * k])
  call c_f_pointer(doubles(int(ld * n, c_long)), b, [ld * n])
  call c_f_pointer(doubles(int(ld * n, c_long)), c, [ld * n])
  call start_clock()
  !dir$ noinline
  call general_product('N', m, n, k, 1.5d0, a, ld, b, ld, mod(n, 3) / 2d0, c, ld)
  !dir$ noinline
  call general_product('T', m, n, k, 0.5d0, a, ld, b, ld, mod(n, 4) + 0.25d0, c, ld)
  call stop_clock()
end subroutine
