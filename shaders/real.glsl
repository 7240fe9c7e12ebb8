// Included once per width, before elementary.glsl. `precise` does not reach into called functions, so each has its own.

Real mad(Real a, Real b, Real c) {
  precise Real y = a * b + c;
  return y;
}

Real atMost(Real x, Real limit) { return choose(x > limit, limit, x); }
Real atLeast(Real x, Real limit) { return choose(x < limit, limit, x); }

// The built-in max may drop a NaN.
Real maximumOf(Real a, Real b) { return choose(isNan(b), b, choose(isNan(a) || a > b, a, b)); }

// Vulkan bounds the error of a division only for divisors between 2^-126 and 2^126.
Real quotientOf(Real a, Real b) {
  precise Real scale = choose(abs(b) > (WIDE ? K(1e307) : K(1e37)), K(0.015625),
                              choose(abs(b) < (WIDE ? K(1e-307) : K(1e-37)), K(9007199254740992.0), K(1.0)));
  precise Real y = (a * scale) / (b * scale);
  return y;
}
