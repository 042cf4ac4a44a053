! Pearson correlations between the columns of a table, in array syntax with sum and an automatic array.
module statistics
  implicit none
contains
  subroutine correlate(x, r)
    real(8), intent(in) :: x(:, :)
    real(8), intent(out) :: r(:, :)
    real(8) :: mean(size(x, 2)), norm(size(x, 2))
    integer :: i, j, samples

    samples = size(x, 1)
    do j = 1, size(x, 2)
      mean(j) = sum(x(:, j)) / samples
      norm(j) = sqrt(sum((x(:, j) - mean(j))**2))
    end do
    do j = 1, size(x, 2)
      do i = 1, j
        r(i, j) = sum((x(:, i) - mean(i)) * (x(:, j) - mean(j))) / (norm(i) * norm(j))
        r(j, i) = r(i, j)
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
  timed_size = 600
end function

subroutine run(n) bind(C)
  use harness
  use statistics
  implicit none
  integer(c_int), value :: n
  real(8), pointer :: x(:, :), r(:, :)
  integer :: samples

  samples = 2 * n + 1
  call c_f_pointer(doubles(int(samples * n, c_long)), x, [samples, n])
  call c_f_pointer(doubles(int(n * n, c_long)), r, [n, n])
  call start_clock()
  !dir$ noinline
  call correlate(x, r)
  call stop_clock()
end subroutine
