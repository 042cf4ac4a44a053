! The yield and duration of each bond in a book, by a fixed number of Newton steps on its cash flows.
module bonds
  implicit none
  integer, parameter :: max_periods = 120, newton_steps = 7
  real(8) :: flow(max_periods)
contains
  subroutine lay_out_flows(coupon, periods)
    real(8), intent(in) :: coupon
    integer, intent(in) :: periods
    integer :: t

    do t = 1, periods
      flow(t) = coupon
    end do
    flow(periods) = flow(periods) + 100.0d0
  end subroutine

  subroutine present_value(discount, periods, pv, slope)
    real(8), intent(in) :: discount
    integer, intent(in) :: periods
    real(8), intent(out) :: pv, slope
    integer :: t

    pv = 0.0d0
    slope = 0.0d0
    do t = periods, 1, -1
      slope = slope * discount + (pv + flow(t))
      pv = (pv + flow(t)) * discount
    end do
  end subroutine

  subroutine solve_book(nbond, periods, coupon, price, yield, duration)
    integer, intent(in) :: nbond, periods
    real(8), intent(in) :: coupon(nbond), price(nbond)
    real(8), intent(out) :: yield(nbond), duration(nbond)
    real(8) :: discount, pv, slope
    integer :: b, step

    do b = 1, nbond
      call lay_out_flows(coupon(b), periods)
      discount = 0.97d0
      do step = 1, newton_steps
        call present_value(discount, periods, pv, slope)
        discount = discount - (pv - price(b)) / slope
      end do
      yield(b) = 1.0d0 / discount - 1.0d0
      duration(b) = discount * slope / pv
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
  timed_size = 300
end function

subroutine run(n) bind(C)
  use harness
  use bonds
  implicit none
  integer(c_int), value :: n
  real(8), pointer, contiguous :: coupon(:), price(:), yield(:), duration(:)
  integer :: nbond

  nbond = 220 * n + 1
  call c_f_pointer(doubles(int(nbond, c_long)), coupon, [nbond])
  call c_f_pointer(doubles(int(nbond, c_long)), price, [nbond])
  call c_f_pointer(doubles(int(nbond, c_long)), yield, [nbond])
  call c_f_pointer(doubles(int(nbond, c_long)), duration, [nbond])
  coupon = 3.0d0 * coupon
  price = 80.0d0 + 20.0d0 * price
  call start_clock()
  !dir$ noinline
  call solve_book(nbond, min(n / 12 + 5, max_periods), coupon, price, yield, duration)
  call stop_clock()
end subroutine
