// sin, cos and tan of any finite argument, in the dialect of elementary.glsl. The host also defines CHANGED, the type
// of a parameter that a function changes, and OUT_OF_LINE.
//
// The argument is multiplied by 2 / pi in long multiplication, with digits so short that every column is exact. Columns
// that count whole turns are left out, so only 11 digits of 2 / pi take part, wherever the argument's own digits lie.
// There are no loops, since lavapipe limits how many turns an invocation's loops may make in all.

#define DIGIT_BITS (WIDE ? K(25.0) : K(11.0))
#define RADIX (WIDE ? K(33554432.0) : K(2048.0))
#define PLACE (WIDE ? K(2.98023223876953125e-8) : K(0.00048828125))

// Puts a column in front of the fraction high + low. Digits have signs, so a small fraction has leading zeros.
void addColumn(Real products, CHANGED carry, CHANGED high, CHANGED low) {
  precise Real total = products + carry;
  precise Real over = roundEven(total * PLACE);
  precise Real digit = total - over * RADIX;
  precise Real sum = digit + high;
  precise Real rest = low + (high - (sum - digit));
  carry = over;
  high = sum * PLACE;
  low = rest * PLACE;
}

// Lanes cannot index a table each in its own way. So each moves the whole table by 32, 16, ... 1 places, or does not.
#define MOVE(i, by) t[i] = choose(stride <= left, t[(i) + (by)], t[i]);
#define MOVE4(i, by) MOVE(i, by) MOVE((i) + 1, by) MOVE((i) + 2, by) MOVE((i) + 3, by)
#define MOVE12(by) MOVE4(0, by) MOVE4(4, by) MOVE4(8, by)
#define HALVE_STRIDE left = choose(stride <= left, left - stride, left); stride = stride * K(0.5);
#define COLUMN(c) mad(x0, t[(c) + 3], mad(x1, t[(c) + 2], mad(x2, t[(c) + 1], x3 * t[c])))

// For a from pi / 4 on: gives a whole n, where a is n + high + low quarter turns beyond whole turns.
Real quarterTurns(Real a, CHANGED high, CHANGED low) {
  Real t[52] = {
    K(0.0), K(0.0), K(0.0), K(0.0), WIDE ? K(21361414.0) : K(1303.0), WIDE ? K(28915984.0) : K(1632.0),
    WIDE ? K(11096033.0) : K(1756.0), WIDE ? K(7699743.0) : K(1252.0), WIDE ? K(10918840.0) : K(522.0),
    WIDE ? K(3594405.0) : K(1191.0), WIDE ? K(13409825.0) : K(1924.0), WIDE ? K(26231294.0) : K(1879.0),
    WIDE ? K(10667863.0) : K(1679.0), WIDE ? K(24833813.0) : K(1357.0), WIDE ? K(17676579.0) : K(443.0),
    WIDE ? K(14918692.0) : K(1037.0), WIDE ? K(28990464.0) : K(1457.0), WIDE ? K(26364858.0) : K(598.0),
    WIDE ? K(17098953.0) : K(807.0), WIDE ? K(1900061.0) : K(1091.0), WIDE ? K(30816610.0) : K(1154.0),
    WIDE ? K(10919163.0) : K(127.0), K(21238191.0), K(22211508.0), K(9477427.0), K(18614701.0), K(3129120.0),
    K(20550102.0), K(7538342.0), K(15192690.0), K(2292829.0), K(31429251.0), K(23330578.0), K(33552257.0),
    K(13371383.0), K(19861899.0), K(11801818.0), K(8238297.0), K(32930110.0), K(11574132.0), K(32032748.0),
    K(27760634.0), K(18266771.0), K(29018091.0), K(30139126.0), K(15998183.0), K(29119124.0), K(19834559.0),
    K(23852579.0), K(31676226.0), K(2818456.0), K(4652155.0)};
  Real left = atLeast(floorOf((exponentOf(a) + K(0.5)) / DIGIT_BITS), K(0.0));
  precise Real lead = scaled(a, K(0.0) - left * DIGIT_BITS);
  Real stride = K(32.0);
  if (WIDE) { MOVE12(32) MOVE4(12, 32) MOVE4(16, 32) }
  HALVE_STRIDE
  if (WIDE) { MOVE12(16) MOVE4(12, 16) MOVE4(16, 16) MOVE4(20, 16) MOVE4(24, 16) }
  HALVE_STRIDE
  MOVE12(8) MOVE4(12, 8) MOVE4(16, 8) HALVE_STRIDE
  MOVE12(4) MOVE4(12, 4) HALVE_STRIDE
  MOVE12(2) HALVE_STRIDE
  MOVE12(1)

  precise Real x0 = roundEven(lead);
  precise Real second = (lead - x0) * RADIX;
  precise Real x1 = roundEven(second);
  precise Real third = (second - x1) * RADIX;
  precise Real x2 = roundEven(third);
  precise Real x3 = (third - x2) * RADIX;
  Real carry = K(0.0);
  addColumn(COLUMN(7), carry, high, low);
  addColumn(COLUMN(6), carry, high, low);
  addColumn(COLUMN(5), carry, high, low);
  addColumn(COLUMN(4), carry, high, low);
  addColumn(COLUMN(3), carry, high, low);
  addColumn(COLUMN(2), carry, high, low);
  addColumn(COLUMN(1), carry, high, low);
  return COLUMN(0) + carry;
}

// These two are of r + tail, for |r| up to pi / 4 and a tail below its spacing.
Real sinNearZero(Real r, Real tail) {
  precise Real z = r * r;
  Real p = K(0.0);  // (sin(r) / r - 1) / z
  if (WIDE) {
    p = horner(z, K(-7.586455940017973e-13), K(1.605852751943773e-10), K(-2.5052106206531682e-08), K(2.755731921926441e-06));
    p = horner(z, p, K(-0.00019841269841264968), K(0.008333333333333331), K(-0.16666666666666666));
  } else {
    p = horner(z, K(2.72487017e-06), K(-0.000198400773), K(0.00833333186), K(-0.166666667));
  }
  precise Real y = r + mad(z, r * p - tail * K(0.5), tail);
  return y;
}

Real cosNearZero(Real r, Real tail) {
  precise Real z = r * r;
  Real p = K(0.0);  // (cos(r) - 1 + z / 2) / z^2
  if (WIDE) {
    p = horner(z, K(-1.1382280957702634e-11), K(2.0876141380294955e-09), K(-2.7557317248229367e-07), K(2.480158729872029e-05));
    p = horner(z, p, K(-0.0013888888888887367), K(0.041666666666666664));
  } else {
    p = horner(z, K(2.45469318e-05), K(-0.00138882984), K(0.0416666646));
  }
  precise Real rough = K(1.0) - z * K(0.5);
  precise Real y = rough + (((K(1.0) - rough) - z * K(0.5)) + (z * z * p - r * tail));
  return y;
}

// The sine, or with `isTangent` the tangent, of |x| and `ahead` more quarter turns.
OUT_OF_LINE Real circular(Real x, Real ahead, bool isTangent) {
  precise Real a = abs(x);
  Real high = K(0.0);
  Real low = K(0.0);
  precise Real whole = quarterTurns(a, high, low);
  // Times pi / 2, whose first part is so short that its product with half a mantissa is exact.
  precise Real exact = upperHalf(high) * K(1.5703125);
  precise Real rest =
      (high - upperHalf(high)) * K(1.5703125) + (high * K(0.00048382679489661923) + low * K(1.5707963267948966));
  precise Real r = choose(a < K(0.785), a, exact + rest);
  precise Real tail = choose(a < K(0.785), K(0.0), rest - (r - exact));
  precise Real turns = choose(a < K(0.785), K(0.0), whole) + ahead;
  precise Real quadrant = turns - K(4.0) * roundEven(turns * K(0.25));

  precise Real s = sinNearZero(r, tail);
  precise Real c = cosNearZero(r, tail);
  precise Real y = isTangent ? choose(abs(quadrant) == K(1.0), K(0.0) - c, s) / choose(abs(quadrant) == K(1.0), s, c)
                             : choose(abs(quadrant) == K(1.0), c * quadrant, s * (K(1.0) - abs(quadrant)));
  return choose(a < INF, y, NOT_A_NUMBER);
}

Real sinOf(Real x) { return circular(x, K(0.0), false) * copySign(K(1.0), x); }
Real cosOf(Real x) { return circular(x, K(1.0), false); }
Real tanOf(Real x) { return circular(x, K(0.0), true) * copySign(K(1.0), x); }

#undef DIGIT_BITS
#undef RADIX
#undef PLACE
#undef MOVE
#undef MOVE4
#undef MOVE12
#undef HALVE_STRIDE
#undef COLUMN
