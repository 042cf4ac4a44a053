! Cross-correlation of seismic traces with a pilot sweep, in do concurrent with bounds from min and max.
module seismic
  implicit none
contains
  subroutine cross_correlate(traces, pilot, max_lag, out)
    real, intent(in), contiguous :: traces(:, :), pilot(:)
    integer, intent(in) :: max_lag
    real, intent(out) :: out(-max_lag:, :)
    real :: acc
    integer :: trace, lag, t

    do concurrent (trace = 1:size(traces, 2))
      do lag = -max_lag, max_lag
        acc = 0
        do t = max(1, 1 - lag), min(size(pilot), size(traces, 1) - lag)
          acc = acc + pilot(t) * traces(t + lag, trace)
        end do
        out(lag, trace) = acc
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
  timed_size = 1000
end function

subroutine run(n) bind(C)
  use harness
  use seismic
  implicit none
  integer(c_int), value :: n
  real, pointer, contiguous :: traces(:, :), pilot(:), out(:, :)
  integer :: samples, count, max_lag

  samples = 2 * n + 1
  count = n / 5 + 2
  max_lag = n / 4 + 1
  call c_f_pointer(floats(int(samples * count, c_long)), traces, [samples, count])
  call c_f_pointer(floats(int(samples - n / 3, c_long)), pilot, [samples - n / 3])
  call c_f_pointer(floats(int((2 * max_lag + 1) * count, c_long)), out, [2 * max_lag + 1, count])
  call start_clock()
  !dir$ noinline
  call cross_correlate(traces, pilot, max_lag, out)
  call stop_clock()
end subroutine
