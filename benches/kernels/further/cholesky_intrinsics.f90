! Cholesky factorization in place, with dot_product on sections of an assumed-shape array.
module factorization
  implicit none
contains
  subroutine cholesky(a)
    real(8), intent(inout) :: a(:, :)
    integer :: i, j, n

    n = size(a, 1)
    do j = 1, n
      a(j, j) = sqrt(a(j, j) - dot_product(a(j, 1:j-1), a(j, 1:j-1)))
      do i = j + 1, n
        a(i, j) = (a(i, j) - dot_product(a(i, 1:j-1), a(j, 1:j-1))) / a(j, j)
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
  timed_size = 900
end function

subroutine run(n) bind(C)
  use harness
  use factorization
  implicit none
  integer(c_int), value :: n
  real(8), pointer :: a(:, :)
  integer :: i

  call c_f_pointer(doubles(int(n * n, c_long)), a, [n, n])
  do i = 1, n
    a(i, i) = a(i, i) + 2 * n
  end do
  call start_clock()
  !dir$ noinline
  call cholesky(a)
  call stop_clock()
end subroutine
