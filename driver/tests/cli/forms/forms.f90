module forms
  use iso_c_binding
  implicit none
  real(8), allocatable :: field(:, :), work(:, :)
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
  ! expect column_updates: depth 3, new 1, old 1
  subroutine column_updates(c, a)
    real(8) :: c(:, :), a(:, :)
    integer :: j, k
    do j = 1, size(c, 2)
      do k = 1, size(a, 2)
        c(:, j) = c(:, j) + a(:, k) * a(k, j)
      end do
    end do
  end subroutine

  ! expect sweeps_in_place: depth 3, new 1, old 0
  subroutine sweeps_in_place(u, steps)
    real(8) :: u(:, :)
    integer :: steps, step, n, m
    n = size(u, 1)
    m = size(u, 2)
    do step = 1, steps
      u(2:n-1, 2:m-1) = 0.25d0 * (u(1:n-2, 2:m-1) + u(3:n, 2:m-1) + u(2:n-1, 1:m-2) + u(2:n-1, 3:m))
    end do
  end subroutine

  ! expect assigned_whole: depth 3, new 1, old 2
  subroutine assigned_whole(n, steps)
    integer :: n, steps, step
    do step = 1, steps
      work = field
      field(2:n-1, 2:n-1) = 0.5d0 * (work(1:n-2, 2:n-1) + work(2:n-1, 3:n))
    end do
  end subroutine

  ! expect allocated_by_assignment: depth 2, new 3, old 0
  subroutine allocated_by_assignment(u, steps)
    real(8) :: u(:, :)
    real(8), allocatable :: old(:, :)
    integer :: steps, step, n
    n = size(u, 1)
    do step = 1, steps
      old = u
      u(2:n-1, 2:n-1) = 0.5d0 * (old(1:n-2, 2:n-1) + old(2:n-1, 3:n))
    end do
  end subroutine

  function matrix(rows, cols)
    real(8), pointer, contiguous :: matrix(:, :)
    integer :: rows, cols
    call c_f_pointer(doubles(int(rows * cols, c_long)), matrix, [rows, cols])
  end function
end module

integer(c_int) function timed_size() bind(C)
  use iso_c_binding
  timed_size = 18
end function

subroutine run(n) bind(C)
  use forms
  implicit none
  integer(c_int), value :: n
  real(8), pointer, contiguous :: a(:, :), c(:, :)
  integer, volatile :: variant

  if (n /= 17) return
  a => matrix(2 * n, n)
  c => matrix(n, n)
  !dir$ noinline
  call column_updates(c, a(1:n, :))
  !dir$ noinline
  call column_updates(c, a(1:2*n:2, :))
  !dir$ noinline
  call sweeps_in_place(a, 3)
  !dir$ noinline
  call allocated_by_assignment(c, 3)

  field = matrix(n, n)
  ! First `work` is not allocated, then it fits, and then it has another shape.
  do variant = 1, 3
    if (variant == 3) work = matrix(n + 1, n - 1)
    !dir$ noinline
    call assigned_whole(n, 3)
    call result(sum(field) + work(n, n))
  end do
  deallocate(field, work)
end subroutine
