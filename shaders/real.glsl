// Included once per width, before elementary.glsl. `precise` does not reach into called functions, so each has its own.

Real mad(Real a, Real b, Real c) {
  precise Real y = a * b + c;
  return y;
}

Real atMost(Real x, Real limit) { return choose(x > limit, limit, x); }
Real atLeast(Real x, Real limit) { return choose(x < limit, limit, x); }

// The built-in max may drop a NaN.
Real maximumOf(Real a, Real b) { return choose(isNan(b), b, choose(isNan(a) || a > b, a, b)); }
