// The elementary functions of both backends. This text is valid GLSL and valid C++: shaders include it once per
// width, and the CPU's SIMD kernels once per vector type. The host defines
//   Real, WIDE (Real is f64), K(literal), INF, NOT_A_NUMBER, precise,
//   choose, mad, atMost and atLeast (which keep a NaN), abs, roundEven, isNan, copySign,
//   twoTo(k) for normal powers, exponentField(x), binade(x) (x without its sign and mantissa),
//   and upperHalf(x) (x with half of its mantissa, so that its square is exact).
// It may define BY_HARDWARE(value) to return a value that has the same bits as the lines after it give.
// Nothing needs mad to be fused. The polynomials are Chebyshev fits to the expression named above each.
// tests/backends/elementary_test.cpp holds each function to the bound in docs/errors.md.

#ifndef BY_HARDWARE
#define BY_HARDWARE(value)
#endif

Real horner(Real x, Real a, Real b, Real c) { return mad(mad(a, x, b), x, c); }
Real horner(Real x, Real a, Real b, Real c, Real d) { return mad(horner(x, a, b, c), x, d); }

// ln 2 in two parts; the first is short enough that its product with any exponent is exact.
#define LN2_HIGH (WIDE ? K(0.6931471803691238) : K(0.693359375))
#define LN2_LOW (WIDE ? K(1.9082149292705877e-10) : K(-2.12194440e-4))
#define SMALLEST_NORMAL (WIDE ? K(2.2250738585072014e-308) : K(1.17549435e-38))

// In two steps, so that the result may overflow or be subnormal.
Real scaled(Real x, Real k) {
  BY_HARDWARE(scaledAtOnce(x, k))
  precise Real part = roundEven(k * K(0.5));
  precise Real y = x * twoTo(part) * twoTo(k - part);
  return y;
}

Real ldexpOf(Real x, Real exponent) {
  // The largest step comes last, so that only it can round.
  precise Real reach = WIDE ? K(1022.0) : K(126.0);
  precise Real k = roundEven(exponent);
  precise Real last = atMost(atLeast(k, K(0.0) - reach), reach);
  precise Real rest = atMost(atLeast(k - last, K(-2.0) * reach), K(2.0) * reach);
  precise Real y = scaled(x, rest) * twoTo(last);
  return choose(isNan(exponent), exponent, y);
}

Real exponentOf(Real x) {
  BY_HARDWARE(exponentAtOnce(x))
  precise Real a = abs(x);
  precise Real k = choose(a < SMALLEST_NORMAL, exponentField(a * K(18446744073709551616.0)) - K(64.0), exponentField(a));
  return choose(a < INF, choose(a == K(0.0), K(0.0), k), K(0.0));
}

Real floorOf(Real x) {
  precise Real near = roundEven(x);
  precise Real y = choose(near > x, near - K(1.0), near);
  return y;
}

// To a narrower format, ties to even. `gap` is 2 to the number of mantissa bits that it lacks.
Real roundedTo(Real x, Real gap, Real lowestBinade, Real largest, Real overflow) {
  // A sum with `shift` has no bits left below one spacing. Huge values are scaled first, so that it stays finite.
  precise Real scale = choose(abs(x) > K(18446744073709551616.0), K(4294967296.0), K(1.0));
  precise Real a = abs(x) * choose(scale > K(1.0), K(2.3283064365386963e-10), K(1.0));
  precise Real shift = atMost(atLeast(binade(a), lowestBinade), K(1.2676506002282294e30)) * gap;
  precise Real y = ((a + shift) - shift) * scale;
  return copySign(choose(y > largest, overflow, y), x);
}

// e^r - 1 for |r| <= ln(2) / 2, from (e^r - 1 - r) / r^2.
Real expm1NearZero(Real r) {
  Real p = K(0.0);
  if (WIDE) {
    p = horner(r, K(2.09147553258932e-09), K(2.5105312729622103e-08), K(2.755727347871858e-07));
    p = horner(r, p, K(2.755725517000089e-06), K(2.480158732567746e-05), K(0.0001984126987500228));
    p = horner(r, p, K(0.0013888888888883711), K(0.008333333333326084), K(0.04166666666666667));
    p = horner(r, p, K(0.1666666666666667), K(0.5));
  } else {
    p = horner(r, K(0.000198910805), K(0.00139337307), K(0.00833331084));
    p = horner(r, p, K(0.0416664642), K(0.166666667), K(0.5));
  }
  precise Real y = mad(r * r, p, r);
  return y;
}

// The two halves of x = k ln 2 + r.
Real wholeOctaves(Real x) { return roundEven(x * K(1.4426950408889634)); }
Real beyondOctaves(Real x, Real k) { return mad(k, K(0.0) - LN2_LOW, mad(k, K(0.0) - LN2_HIGH, x)); }

Real expOf(Real x) {
  precise Real near = atMost(atLeast(x, WIDE ? K(-746.0) : K(-104.5)), WIDE ? K(710.0) : K(89.0));
  precise Real k = wholeOctaves(near);
  precise Real y = scaled(K(1.0) + expm1NearZero(beyondOctaves(near, k)), k);
  return y;
}

Real expm1Of(Real x) {
  precise Real near = atMost(atLeast(x, K(-40.0)), WIDE ? K(710.0) : K(89.0));
  precise Real k = wholeOctaves(near);
  precise Real q = expm1NearZero(beyondOctaves(near, k));
  precise Real power = twoTo(atMost(k, K(60.0)));
  precise Real y = choose(k > K(60.0), scaled(K(1.0) + q, k), mad(q, power, power - K(1.0)));
  return choose(x == K(0.0), x, y);
}

Real exp2Of(Real x) {
  precise Real near = atMost(atLeast(x, WIDE ? K(-1080.0) : K(-155.0)), WIDE ? K(1025.0) : K(129.0));
  precise Real k = roundEven(near);
  precise Real y = scaled(K(1.0) + expm1NearZero((near - k) * K(0.6931471805599453)), k);
  return y;
}

// exp(|x|) / 2, which stays finite a little longer than exp does.
Real halfExp(Real x) {
  precise Real near = atMost(abs(x), WIDE ? K(711.0) : K(90.0));
  precise Real k = wholeOctaves(near);
  precise Real y = scaled(K(1.0) + expm1NearZero(beyondOctaves(near, k)), k - K(1.0));
  return y;
}

Real sinhOf(Real x) {
  precise Real e = expm1Of(abs(x));
  precise Real y = choose(abs(x) < K(20.0), (e + e / (e + K(1.0))) * K(0.5), halfExp(x));
  return copySign(choose(abs(x) < K(1e-9), x, y), x);
}

Real coshOf(Real x) {
  precise Real rising = halfExp(x);
  precise Real y = rising + K(0.25) / rising;
  return y;
}

// log(x) + tail, for a tail far below the result's spacing.
Real logPlus(Real x, Real tail) {
  // x = 2^k (1 + f) with 1 + f within sqrt(2) of 1, and log(1 + f) = 2 atanh(s) for s = f / (2 + f).
  precise Real octave = exponentOf(x);
  precise Real mantissa = scaled(x, K(0.0) - octave);
  precise Real k = choose(mantissa > K(1.4142135623730951), octave + K(1.0), octave);
  precise Real f = choose(mantissa > K(1.4142135623730951), mantissa * K(0.5), mantissa) - K(1.0);
  precise Real s = f / (K(2.0) + f);
  precise Real z = s * s;
  Real p = K(0.0);  // (2 atanh(s) / s - 2) / z
  if (WIDE) {
    p = horner(z, K(0.14616576421644387), K(0.15331711346672997), K(0.18182889433757515), K(0.22222211130560726));
    p = horner(z, p, K(0.28571428626001427), K(0.3999999999989945), K(0.666666666666667));
  } else {
    p = horner(z, K(0.295800462), K(0.399887784), K(0.66666685));
  }
  precise Real y = mad(k, LN2_HIGH, f - (s * (f - z * p) - mad(k, LN2_LOW, tail)));
  return choose(x > K(0.0), choose(x < INF, y, x), choose(x == K(0.0), K(0.0) - INF, NOT_A_NUMBER));
}

Real logOf(Real x) { return logPlus(x, K(0.0)); }

Real log1pOf(Real x) {
  precise Real sum = K(1.0) + x;
  precise Real y = logPlus(sum, (x - (sum - K(1.0))) / sum);
  return choose(sum == K(1.0), x, y);
}

Real log2Of(Real x) {
  precise Real k = exponentOf(atMost(x, WIDE ? K(1e308) : K(2e38)) * K(1.4142135623730951));
  precise Real rest = logOf(scaled(x, K(0.0) - k));
  precise Real y = k + mad(rest, K(0.4426950408889634), rest);
  return y;
}

Real atanOf(Real x) {
  // atan(a) = pi/4 + atan((a - 1) / (a + 1)) = pi/2 + atan(-1 / a).
  precise Real a = abs(x);
  precise Real eighths = choose(a < K(0.6), K(0.0), choose(a < K(1.667), K(1.0), K(2.0)));
  precise Real t = choose(a < K(0.6), a, choose(a < K(1.667), a - K(1.0), K(-1.0)) / (a + (K(2.0) - eighths)));
  precise Real z = t * t;
  Real p = K(0.0);  // (atan(t) / t - 1) / z
  if (WIDE) {
    p = horner(z, K(-0.003380398659960502), K(0.012778236826948397), K(-0.024912188013861202));
    p = horner(z, p, K(0.03502864213982852), K(-0.04197957302446916), K(0.04728623747316086));
    p = horner(z, p, K(-0.05257730726833455), K(0.0588170977063773), K(-0.06666612355280035));
    p = horner(z, p, K(0.07692304528134239), K(-0.09090908970017283), K(0.11111111108318796));
    p = horner(z, p, K(-0.14285714285680398), K(0.19999999999999837), K(-0.3333333333333333));
  } else {
    p = horner(z, K(-0.0247333105), K(0.0602290612), K(-0.0872241121), K(0.110673044));
    p = horner(z, p, K(-0.142831704), K(0.199999437), K(-0.333333331));
  }
  precise Real y = mad(eighths, K(0.78515625), t + mad(t, z * p, eighths * K(0.00024191339744830962)));
  return copySign(y, x);
}

Real tanhOf(Real x) {
  precise Real z = x * x;
  Real p = K(0.0);  // (tanh(x) / x - 1) / z below 0.625
  if (WIDE) {
    p = horner(z, K(6.485163482793113e-06), K(-3.12011014257974e-05), K(9.257116129556769e-05));
    p = horner(z, p, K(-0.0002375906496055562), K(0.0005896606577757043), K(-0.0014557754120478055));
    p = horner(z, p, K(0.0035921217511549622), K(-0.008863235103240878), K(0.021869488519008305));
    p = horner(z, p, K(-0.05396825396789699), K(0.13333333333333042), K(-0.3333333333333333));
  } else {
    p = horner(z, horner(z, K(-0.00609671417), K(0.020997179), K(-0.0538509096)), K(0.133327697), K(-0.333333289));
  }
  precise Real near = mad(x, z * p, x);
  precise Real far = K(1.0) - K(2.0) / (expOf(atMost(abs(x), K(20.0)) * K(2.0)) + K(1.0));
  return copySign(choose(abs(x) < K(0.625), near, far), x);
}

// erfc(|x|).
Real erfcTail(Real x) {
  precise Real a = atMost(abs(x), WIDE ? K(27.5) : K(10.2));
  precise Real centre = WIDE ? K(4.0) : K(2.0);
  precise Real t = K(2.0) * a / (a + centre) - K(1.0);
  Real p = K(0.0);  // erfc(a) exp(a^2) (1 + 2a) - 1
  if (WIDE) {
    p = horner(t, K(-8.85115922344989e-09), K(-9.297814102078909e-09), K(1.0181275012136232e-07), K(5.845493461944841e-08));
    p = horner(t, p, K(-8.189831956867985e-07), K(3.103102566197293e-07), K(5.707145040289054e-06));
    p = horner(t, p, K(-1.1232269801279568e-05), K(-2.4398824898573882e-05), K(0.00015062572040252812));
    p = horner(t, p, K(-0.00019925661348791846), K(-0.000757774311953688), K(0.0050319699333652435));
    p = horner(t, p, K(-0.016197733896081708), K(0.03716751554495891), K(-0.06633036582719405));
    p = horner(t, p, K(0.09373283499780011), K(-0.10103906603558883), K(0.06809705425470826));
    p = horner(t, p, K(0.015379652102606335), K(-0.1396211168405626), K(0.23299511862555256));
  } else {
    p = horner(t, K(-0.000422515471), K(-0.00126063436), K(0.00132876772), K(0.00866199835));
    p = horner(t, p, K(-0.00806206843), K(-0.0542138765), K(0.164055199));
    p = horner(t, p, K(-0.166030434), K(-0.0927639632), K(0.276978377));
  }
  // -a^2 in two exact-enough parts: rounding it once would cost a^2 ULP.
  precise Real high = upperHalf(a);
  precise Real square = K(0.0) - high * high;
  precise Real rest = (high - a) * (high + a);
  precise Real k = wholeOctaves(square + rest);
  precise Real q = expm1NearZero(beyondOctaves(square, k) + rest);
  precise Real y = scaled((K(1.0) + mad(p, q, p + q)) / mad(K(2.0), a, K(1.0)), k);
  return choose(a == K(0.0), K(1.0), y);
}

Real erfcOf(Real x) {
  precise Real tail = erfcTail(x);
  precise Real y = choose(x < K(0.0), K(2.0) - tail, tail);
  return y;
}

Real erfOf(Real x) {
  precise Real z = x * x;
  Real p = K(0.0);  // erf(x) / x - 1 below 1
  if (WIDE) {
    p = horner(z, K(-7.795898827002142e-10), K(1.3720064546777686e-08), K(-1.6208483801871705e-07));
    p = horner(z, p, K(1.6447424703317362e-06), K(-1.492473690741966e-05), K(0.00012055294904839707));
    p = horner(z, p, K(-0.0008548325975389692), K(0.0052239776071164225), K(-0.02686617064323777));
    p = horner(z, p, K(0.11283791670945006), K(-0.37612638903183543), K(0.12837916709551256));
  } else {
    p = horner(z, K(7.87587506e-05), K(-0.000801686429), K(0.00518908742), K(-0.026854212));
    p = horner(z, p, K(0.112835947), K(-0.376126267), K(0.128379166));
  }
  precise Real y = choose(z < K(1.0), mad(x, p, x), K(1.0) - erfcTail(x));
  return copySign(y, x);
}

#undef BY_HARDWARE
#undef LN2_HIGH
#undef LN2_LOW
#undef SMALLEST_NORMAL
