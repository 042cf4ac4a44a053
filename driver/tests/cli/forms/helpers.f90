! Helpers, work arrays and windows, as a model or a network has them. It is built for a processor that fuses products.
module helpers
  use iso_c_binding
  implicit none
  real(8), allocatable :: work(:)
  interface
    type(c_ptr) function doubles(count) bind(C)
      import
      integer(c_long), value :: count
    end function
  end interface
contains
  function matrix(rows, columns)
    integer, intent(in) :: rows, columns
    real(8), pointer, contiguous :: matrix(:, :)
    call c_f_pointer(doubles(int(rows * columns, c_long)), matrix, [rows, columns])
  end function

  subroutine fill(n, row, weight)
    integer, intent(in) :: n
    real(8), intent(in) :: row(:), weight
    real(8) :: x, square
    integer :: k
    do k = 1, n
      ! The square has two uses, and so is not fused.
      square = row(k) * row(k)
      x = (square + weight) / (square - 3)
      x = (1 - x * x) / (3 + x * x * x); x = (2 - x * weight) / (4 + x * x); x = (x * x - 5) / (7 - weight * x)
      x = (1 - x * x) / (3 + x * x * x); x = (2 - x * weight) / (4 + x * x); x = (x * x - 5) / (7 - weight * x)
      x = (1 - x * x) / (3 + x * x * x); x = (2 - x * weight) / (4 + x * x); x = (x * x - 5) / (7 - weight * x)
      work(k) = x
    end do
  end subroutine

  subroutine solve(n, terms, row)
    integer, intent(in) :: n
    real(8), intent(in) :: terms(n)
    real(8), intent(inout) :: row(:)
    integer :: k
    do k = 2, n
      row(k) = row(k) - terms(k) * row(k - 1)
    end do
  end subroutine

  ! expect columns: depth 2, new 1, old 1
  subroutine columns(count, n, a, weights)
    integer, intent(in) :: count, n
    real(8), intent(inout) :: a(count, n)
    real(8), intent(in) :: weights(count)
    integer :: i
    do i = 1, count
      call fill(n, a(i, :), weights(i) * weights(i))
      call solve(n, work, a(i, :))
    end do
  end subroutine

  ! expect windows: depth 4, new 1, old 3
  subroutine windows(image, kernel, sums, width, height, half, step)
    real(8), intent(in) :: image(:, :), kernel(:, :)
    real(8), intent(inout) :: sums(:, :)
    integer, intent(in) :: width, height, half, step
    integer :: i, j, left, right, top, bottom
    do j = 1, height
      do i = 1, width
        left = step * (i - 1) + 1
        right = min(left + 2 * half, size(image, 1))
        top = step * (j - 1) + 1
        bottom = min(top + 2 * half, size(image, 2))
        sums(i, j) = sum(kernel(:right - left + 1, :bottom - top + 1) * image(left:right, top:bottom))
      end do
    end do
  end subroutine
end module

integer(c_int) function timed_size() bind(C)
  use iso_c_binding
  timed_size = 18
end function

subroutine run(n) bind(C)
  use helpers
  implicit none
  integer(c_int), value :: n
  real(8), pointer, contiguous :: a(:, :), b(:, :)
  integer, volatile :: first, step, width
  if (n /= 17) return
  do first = 0, 1
    allocate(work(first:n))
    work = 0.25d0
    a => matrix(n + 4, n)
    b => matrix(n + 4, 1)
    !dir$ noinline
    call columns(n + 4, n, a, b(:, 1))
    deallocate(work)
  end do
  ! The wider ones end in windows that are cut short.
  do step = 1, 2
    do width = (n - 3) / step + 1, (n - 3) / step + 2
      a => matrix(width, width)
      !dir$ noinline
      call windows(matrix(n, n), matrix(3, 3), a, width, width, 1, step)
    end do
  end do
end subroutine
