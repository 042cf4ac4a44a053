! What the kernels in Fortran share. `seen` and `within` check an access for the runner, and return zero.
#define unsigned_byte(value) iand(int(value), 255)
#define byte(value) iand(int(value), 255)
#define above(one, other) (real(one, 8) > real(other, 8))
#define larger(one, other) merge(one, other, above(one, other))
#define smaller(one, other) merge(one, other, above(other, one))
#define quarter(value) ((value) * 0.25)
#define over(one, other) ((one) / (other))
#define root(value) widened(sqrt(abs(real(value))))

module prelude
interface
  subroutine tick() bind(c)
  end subroutine
  integer function seen(cell, bytes) bind(c)
    type(*) :: cell
    integer, value :: bytes
  end function
  integer function within(subscript) bind(c)
    integer(8), value :: subscript
  end function
end interface
end module
