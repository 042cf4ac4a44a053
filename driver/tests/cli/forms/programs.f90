! The forms that whole programs spend their time in.
module programs
  use iso_c_binding
  implicit none
  interface
    type(c_ptr) function doubles(count) bind(C)
      import
      integer(c_long), value :: count
    end function
    subroutine result(value) bind(C)
      real(8), value :: value
    end subroutine
  end interface
contains
  ! expect shifted: depth 3, new 1, old 1
  subroutine shifted(u, v, steps)
    real(8), contiguous :: u(:, :), v(:, :)
    integer :: steps, step
    do step = 1, steps
      v = cshift(u, 2, dim=1) + cshift(u, -1, dim=2)
      u = v / 2
    end do
  end subroutine

  ! The result may lie among the columns that the table names.
  ! expect sum_of_columns: depth 2, new 2, old 1
  subroutine sum_of_columns(sums, a, columns)
    real(8), target :: sums(:), a(:, :)
    integer, contiguous :: columns(:)
    integer :: k, e
    do k = 1, size(sums)
      do e = 1, size(columns)
        sums(k) = sums(k) + a(k, columns(e))
      end do
    end do
  end subroutine

  ! expect outer_product: depth 2, new 1, old 0
  subroutine outer_product(n, a, x, y)
    integer :: n
    real(8) :: a(n, n), x(n), y(n)
    a = a + spread(x, 2, n) * spread(y, 1, n)
  end subroutine

  ! expect greatest: depth 2, new 2, old 0
  subroutine greatest(n, a, most)
    integer :: n
    real(8) :: a(n, n), most
    most = maxval(a(2:, 2:))
  end subroutine

  ! expect moving_sections: depth 3, new 1, old 1
  subroutine moving_sections(sums, picture, steps, stride)
    real(8) :: sums(:, :), picture(:, :)
    integer :: steps, stride, x, y
    do y = 0, steps - 1
      do x = 0, steps - 1
        picture(1 + stride * x:3 + stride * x, 1 + stride * y:size(sums, 2) + stride * y) = &
          picture(1 + stride * x:3 + stride * x, 1 + stride * y:size(sums, 2) + stride * y) / 2 + sums(1:3, :)
      end do
    end do
  end subroutine

  ! expect lengths: depth 2, new 1, old 0
  subroutine lengths(a, of_columns, of_rows)
    real(8), contiguous :: a(:, :), of_columns(:), of_rows(:)
    of_columns = norm2(a, dim=1)
    of_rows = norm2(a, dim=2) + norm2(a)
  end subroutine

  function matrix(rows, cols)
    integer :: rows, cols
    real(8), pointer, contiguous :: matrix(:, :)
    call c_f_pointer(doubles(int(rows * cols, c_long)), matrix, [rows, cols])
  end function
end module

integer(c_int) function timed_size() bind(C)
  use iso_c_binding
  timed_size = 18
end function

subroutine run(n) bind(C)
  use programs
  use ieee_arithmetic
  implicit none
  integer(c_int), value :: n
  real(8), pointer, contiguous :: a(:, :), b(:, :)
  real(8) :: most
  integer, volatile :: rows
  integer :: e
  if (n /= 17) return
  ! A shift by 2 goes once round a column of 2.
  do rows = 2, n, n - 2
    a => matrix(rows, n)
    b => matrix(rows, n)
    !dir$ noinline
    call shifted(a, b, 3)
  end do
  do rows = 1, 3, 2
    a => matrix(n, n)
    b => matrix(3, 2)
    !dir$ noinline
    call moving_sections(b, a, 5, rows)
  end do
  a => matrix(n, n)
  do rows = 1, 5, 2
    !dir$ noinline
    call sum_of_columns(a(:, rows * rows / 2 + 1), a, [(9 - modulo(e * e, 7), e = 1, n), 3])
  end do
  ! Their squares would overflow or vanish.
  a => matrix(n, n)
  b => matrix(n, 2)
  a(:, 1) = 0
  a(:3, :) = a(:3, :) * 1d-200
  a(5:, 2:9) = a(5:, 2:9) * (-1d200)
  !dir$ noinline
  call lengths(a, b(:, 1), b(:, 2))
  a => matrix(n, n)
  b => matrix(n, 2)
  !dir$ noinline
  call outer_product(n, a, b(:, 1), b(:, 2))
  a(:, 2) = ieee_value(most, ieee_quiet_nan)
  a(2, :) = a(1, 2)
  !dir$ noinline
  call greatest(n, a, most)
  call result(most)
  a = a(1, 2)
  !dir$ noinline
  call greatest(n, a, most)
  call result(merge(1d0, 0d0, ieee_is_nan(most)))
  a = 0
end subroutine
