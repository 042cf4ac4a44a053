! The electrostatic potential at probe points, with the charges taken in chunks that stay in cache.
module electrostatics
  implicit none
  integer, parameter :: chunk = 256
contains
  subroutine potential(nprobe, ncharge, probe, site, charge, phi)
    integer, intent(in) :: nprobe, ncharge
    real(4), intent(in) :: probe(nprobe, 3), site(ncharge, 3), charge(ncharge)
    real(4), intent(out) :: phi(nprobe)
    real(4), parameter :: core = 1.0e-3
    real(4) :: dx, dy, dz, part
    integer :: first, last, i, j

    phi = 0.0
    do first = 1, ncharge, chunk
      last = min(first + chunk - 1, ncharge)
      do i = 1, nprobe
        part = 0.0
        do j = first, last
          dx = probe(i, 1) - site(j, 1)
          dy = probe(i, 2) - site(j, 2)
          dz = probe(i, 3) - site(j, 3)
          part = part + charge(j) / sqrt(dx * dx + dy * dy + dz * dz + core)
        end do
        phi(i) = phi(i) + part
      end do
    end do
  end subroutine
end module

module harness
  use iso_c_binding
  implicit none
  interface
    type(c_ptr) function floats(count) bind(C)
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
  timed_size = 280
end function

subroutine run(n) bind(C)
  use harness
  use electrostatics
  implicit none
  integer(c_int), value :: n
  real(4), pointer, contiguous :: probe(:, :), site(:, :), charge(:), phi(:)
  integer :: nprobe, ncharge

  nprobe = 18 * n + 1
  ncharge = 12 * n + 3
  call c_f_pointer(floats(3_c_long * nprobe), probe, [nprobe, 3])
  call c_f_pointer(floats(3_c_long * ncharge), site, [ncharge, 3])
  call c_f_pointer(floats(int(ncharge, c_long)), charge, [ncharge])
  call c_f_pointer(floats(int(nprobe, c_long)), phi, [nprobe])
  call start_clock()
  !dir$ noinline
  call potential(nprobe, ncharge, probe, site, charge, phi)
  call stop_clock()
end subroutine
