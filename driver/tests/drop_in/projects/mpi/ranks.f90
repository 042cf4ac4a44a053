! Open MPI's modules and headers are built for another compiler, so it calls the library without them.
subroutine square(n, c, a)
  integer :: n, i, j, k
  real(8) :: c(n, n), a(n, n)
  do i = 1, n
    do j = 1, n
      do k = 1, n
        c(i, j) = c(i, j) + a(i, k) * a(k, j)
      end do
    end do
  end do
end

program ranks
  real(8), save :: a(300, 300) = 2, c(300, 300) = 0
  call mpi_init(ierror)
  !dir$ noinline
  call square(300 + command_argument_count(), c, a)
  print *, c(1, 1)
  call mpi_finalize(ierror)
end
