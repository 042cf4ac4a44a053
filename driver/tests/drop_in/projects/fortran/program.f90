subroutine multiply(n, c, a, b)
  integer, intent(in) :: n
  real(8), intent(in) :: a(n, n), b(n, n)
  real(8), intent(inout) :: c(n, n)
  do i = 1, n
    do j = 1, n
      do k = 1, n
        c(i, j) = c(i, j) + a(i, k) * b(k, j)
      end do
    end do
  end do
end

program product
  real(8), allocatable :: a(:, :), b(:, :), c(:, :)
  character(16) :: argument
  n = 211
  call get_command_argument(1, argument)
  if (argument /= '') read (argument, *) n
  a = reshape([(mod(i, 7) / 9d0, i = 1, n * n)], [n, n])
  b = reshape([(mod(i, 5) / 7d0, i = 1, n * n)], [n, n])
  c = a
  call multiply(n, c, a, b)
  print '(z16)', iparity(transfer(c, [0_8]))
end
