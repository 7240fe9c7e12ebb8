// a b + c with one rounding, for hosts whose multiply-add may round twice. It is in the dialect of elementary.glsl.

#define PRECISION (WIDE ? K(53.0) : K(24.0))

// What `sum`, the rounded a + b, lacks.
Real lostInSum(Real a, Real b, Real sum) {
  precise Real share = sum - a;
  precise Real lost = (a - (sum - share)) + (b - share);
  return lost;
}

// x rounded to half of its mantissa. The rest then fits in half a mantissa too.
Real roundedHalf(Real x) {
  precise Real large = x * (WIDE ? K(134217729.0) : K(4097.0));
  precise Real y = large - (large - x);
  return y;
}

Real lostInProduct(Real a, Real b, Real product) {
  precise Real aHigh = roundedHalf(a);
  precise Real bHigh = roundedHalf(b);
  precise Real lost =
      (((aHigh * bHigh - product) + aHigh * (b - bHigh)) + (a - aHigh) * bHigh) + (a - aHigh) * (b - bHigh);
  return lost;
}

// (x + tail) 2^k. If that is subnormal, scaling rounds again, and the tail decides what x alone would leave a tie.
Real scaledWithTail(Real x, Real tail, Real k) {
  precise Real y = ldexpOf(x, k);
  precise Real lost = x - ldexpOf(y, K(0.0) - k);
  precise Real halfSpacing = ldexpOf(K(1.0), (WIDE ? K(-1075.0) : K(-150.0)) - k);
  precise Real tipped = choose(tail * copySign(K(1.0), lost) > K(0.0), ldexpOf(x + lost, k), y);
  return choose(abs(lost) == halfSpacing, tipped, y);
}

Real fmaOf(Real a, Real b, Real c) {
  // The factors are brought near 1. Of an addend that is far below their product, only the sign counts.
  precise Real k = exponentOf(a) + exponentOf(b);
  precise Real gap = choose(c == K(0.0), K(0.0), exponentOf(c) - k);
  precise Real x = scaled(a, K(0.0) - exponentOf(a));
  precise Real y = scaled(b, K(0.0) - exponentOf(b));
  precise Real z = ldexpOf(c, atLeast(gap, K(-2.0) * PRECISION - K(4.0)) - exponentOf(c));

  precise Real product = x * y;
  precise Real sum = product + z;
  precise Real first = lostInSum(product, z, sum);
  precise Real second = lostInProduct(x, y, product);
  precise Real rest = first + second;
  // A rest with few bits could fake a tie, so it is moved toward what its own rounding lost.
  precise Real last = lostInSum(first, second, rest);
  precise Real nudge = choose(last == K(0.0), K(0.0), copySign(rest * K(9.5367431640625e-7), last));
  precise Real tail = rest + choose(upperHalf(rest) == rest, nudge, K(0.0));
  precise Real near = sum + tail;
  precise Real fused = scaledWithTail(near, lostInSum(sum, tail, near), k);

  precise Real ordinary = choose(abs(c) < INF, choose(gap > PRECISION + K(3.0), c, fused), c);
  precise Real special = product + c;
  return choose(abs(product) < INF, choose(product == K(0.0), special, ordinary), special);
}

#undef PRECISION
