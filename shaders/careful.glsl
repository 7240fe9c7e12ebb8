// IEEE arithmetic for a device whose own has flaws, included once per width. No step relies on the device's subnormals,
// infinities or NaN, on a fused multiply-add, or on more than 18 good bits of its division and square root.
//
// Nothing calls these functions by name: each is named after a SPIR-V instruction, and mending.cpp puts it in that
// instruction's place throughout the shader. Their parameters are `const`, which makes glslang pass them by value.

#extension GL_EXT_control_flow_attributes : require

#if WIDE
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#define Real double
#define Real4 dvec4
#define Bits uint64_t
#define Signed int64_t
Bits bitsOf(Real x) { return doubleBitsToUint64(x); }
Real realOf(Bits bits) { return uint64BitsToDouble(bits); }
int topBit(Bits bits) { return bits >> 32 != 0 ? 32 + findMSB(uint(bits >> 32)) : findMSB(uint(bits)); }
#else
#define Real float
#define Real4 vec4
#define Bits uint
#define Signed int
Bits bitsOf(Real x) { return floatBitsToUint(x); }
Real realOf(Bits bits) { return uintBitsToFloat(bits); }
int topBit(Bits bits) { return findMSB(bits); }
#endif

#define WIDTH (WIDE == 1 ? 64 : 32)
#define FRACTION (WIDE == 1 ? 52 : 23)
#define BIAS (WIDE == 1 ? 1023 : 127)
#define LOWEST (1 - BIAS - FRACTION)  // the smallest subnormal is 2^LOWEST
#define SIGN (Bits(1) << (WIDTH - 1))
#define HIDDEN (Bits(1) << FRACTION)  // also the bits of the smallest normal value
#define INFINITE (Bits(2 * BIAS + 1) << FRACTION)
#define QUIET_NAN (INFINITE | (HIDDEN >> 1))

// Quotients and roots are found in digits of this many bits, enough of them to reach two bits past the fraction.
#define DIGIT 14
#define PLACES (WIDE == 1 ? 4 * DIGIT : 2 * DIGIT)

#define ON_FOURS(f) \
  Real4 f(const Real4 a, const Real4 b) { return Real4(f(a.x, b.x), f(a.y, b.y), f(a.z, b.z), f(a.w, b.w)); }

Bits signOf(Real x) { return bitsOf(x) & SIGN; }
Bits sizeOf(Real x) { return bitsOf(x) & ~SIGN; }
bool isOrdinary(Bits size) { return size != 0 && size < INFINITE; }

// An ordinary |x| is the result times 2^power, and the result's top bit is HIDDEN.
Bits significandOf(Real x, out int power) {
  int field = int(sizeOf(x) >> FRACTION);
  int shift = field == 0 ? FRACTION - topBit(sizeOf(x)) : 0;
  power = LOWEST + max(field - 1, 0) - shift;
  return ((sizeOf(x) << shift) & (HIDDEN - 1)) | HIDDEN;
}

// The bits nearest to digits * 2^power, ties to even, for 0 < digits < 2^(WIDTH - 2).
Bits nearestTo(Bits digits, int power) {
  int lastPlace = max(power + topBit(digits) - FRACTION, LOWEST);
  int dropped = min(lastPlace - power, WIDTH - 1);
  Bits kept = dropped <= 0 ? digits << -dropped
                           : (digits + (Bits(1) << (dropped - 1)) - 1 + ((digits >> dropped) & 1)) >> dropped;
  // The hidden bit, and any carry from rounding, add to the exponent.
  return min((Bits(min(lastPlace - LOWEST, 2 * BIAS)) << FRACTION) + kept, INFINITE);
}

// Stands for a value that lies within one of `digits`, on the side that the sign of `rest` gives, and rounds as it does.
Bits withSticky(Bits digits, Signed rest) { return (digits - Bits(rest < 0)) | Bits(rest != 0); }

// The product of two sizes of which at least one is zero, infinite or NaN.
Bits specialProduct(Bits a, Bits b) {
  if (max(a, b) > INFINITE || (max(a, b) == INFINITE && min(a, b) == 0)) return QUIET_NAN;
  return max(a, b) == INFINITE ? INFINITE : Bits(0);
}

#ifdef FLAWED_SUM
// Tiny values are added as multiples of the smallest subnormal, which are normal numbers.
#define STEP_SHIFT (Bits(-LOWEST) << FRACTION)
Real inSteps(Real x) { return realOf(signOf(x) | (sizeOf(x) < HIDDEN ? bitsOf(Real(sizeOf(x))) : sizeOf(x) + STEP_SHIFT)); }
Real fromSteps(Real x) {
  return realOf(signOf(x) | (sizeOf(x) < HIDDEN + STEP_SHIFT ? Bits(realOf(sizeOf(x))) : sizeOf(x) - STEP_SHIFT));
}

Real carefulFAdd(const Real a, const Real b) {
  // From here on, a subnormal is under a quarter of a spacing, and no difference is subnormal.
  const Bits safe = Bits(FRACTION + 4) << FRACTION;
  Bits larger = max(sizeOf(a), sizeOf(b));
  precise Real sum = a + b;
  if (larger >= safe && larger < INFINITE) return sum;
  if (larger > INFINITE || (larger == INFINITE && (bitsOf(a) ^ bitsOf(b)) == SIGN)) return realOf(QUIET_NAN);
  if (larger == INFINITE) return sizeOf(a) == INFINITE ? a : b;
  if (larger == 0) return realOf(bitsOf(a) & bitsOf(b));
  precise Real steps = inSteps(a) + inSteps(b);
  return fromSteps(steps);
}

Real carefulFSub(const Real a, const Real b) { return carefulFAdd(a, realOf(bitsOf(b) ^ SIGN)); }
ON_FOURS(carefulFAdd)
#endif

#ifdef FLAWED_PRODUCT
Real carefulFMul(const Real a, const Real b) {
  precise Real product = a * b;
  if (min(min(sizeOf(a), sizeOf(b)), sizeOf(product)) > HIDDEN && max(max(sizeOf(a), sizeOf(b)), sizeOf(product)) < INFINITE)
    return product;
  Bits sign = signOf(a) ^ signOf(b);
  if (!isOrdinary(sizeOf(a)) || !isOrdinary(sizeOf(b))) return realOf(sign | specialProduct(sizeOf(a), sizeOf(b)));
  int aPower, bPower, power;
  Bits x = significandOf(a, aPower), y = significandOf(b, bPower);
  precise Real rounded = Real(x) * Real(y);
  Bits digits = significandOf(rounded, power);
  // What rounding lost is small, so the low word of each side gives it exactly.
  Signed lost = Signed(x * y - (digits << power));
  return realOf(sign | nearestTo(withSticky(digits << 2, lost), aPower + bPower + power - 2));
}
ON_FOURS(carefulFMul)
#endif

// The device only guesses each digit, to within one. The remainder is exact: it is small, so the words may wrap.
#define GUESS(rest, scale) Bits(Signed(int(roundEven(float(int(Signed(rest) >> (WIDTH - 32))) * (scale)))))

#ifdef FLAWED_QUOTIENT
Real carefulFDiv(const Real a, const Real b) {
  Bits sign = signOf(a) ^ signOf(b);
  if (!isOrdinary(sizeOf(a)) || !isOrdinary(sizeOf(b))) {
    Bits inverse = sizeOf(b) == 0 ? INFINITE : (sizeOf(b) == INFINITE ? Bits(0) : sizeOf(b));
    return realOf(sign | specialProduct(sizeOf(a), inverse));
  }
  int aPower, bPower;
  Bits rest = significandOf(a, aPower), divisor = significandOf(b, bPower), quotient = 0;
  float scale = float(1 << DIGIT) / float(int(divisor >> (WIDTH - 32)));
  [[unroll]] for (int place = DIGIT; place <= PLACES; place += DIGIT) {
    Bits digit = GUESS(rest, scale);
    quotient = (quotient << DIGIT) + digit;
    rest = (rest << DIGIT) - digit * divisor;
  }
  return realOf(sign | nearestTo(withSticky(quotient, Signed(rest)), aPower - bPower - PLACES));
}
#endif

#ifdef FLAWED_ROOT
Real carefulSqrt(const Real a) {
  if (sizeOf(a) == 0 || bitsOf(a) == INFINITE) return a;
  if (bitsOf(a) > INFINITE) return realOf(QUIET_NAN);  // negative, or NaN
  // a = x 4^halved for x in [1, 4). With r the root so far, `rest` is (x - r^2) 2^(place + PLACES).
  int power;
  Bits rest = significandOf(a, power), root = 0;
  int halved = (power + FRACTION) >> 1;
  rest <<= PLACES + power - 2 * halved;
  const float one = float(1 << (PLACES - (WIDTH - 32)));
  float scale = inversesqrt(float(int(rest >> (WIDTH - 32))) / one) * (float(1 << DIGIT) / one);
  [[unroll]] for (int place = DIGIT; place <= PLACES; place += DIGIT) {
    // The first digit is x / sqrt(x), and the others are Newton's steps.
    Bits digit = GUESS(rest, place == DIGIT ? scale : 0.5 * scale);
    rest = (rest << DIGIT) - ((digit * ((root << (DIGIT + 1)) + digit)) << (PLACES - place));
    root = (root << DIGIT) + digit;
  }
  return realOf(nearestTo(withSticky(root, Signed(rest)), halved - PLACES));
}
#endif

#ifdef FLAWED_COMPARISON
Signed rankOf(Real x) { return signOf(x) != 0 ? -Signed(sizeOf(x)) : Signed(sizeOf(x)); }
bool areOrdered(Real a, Real b) { return max(sizeOf(a), sizeOf(b)) <= INFINITE; }
bool carefulFOrdLessThan(const Real a, const Real b) { return areOrdered(a, b) && rankOf(a) < rankOf(b); }
bool carefulFOrdLessThanEqual(const Real a, const Real b) { return areOrdered(a, b) && rankOf(a) <= rankOf(b); }
bool carefulFOrdGreaterThan(const Real a, const Real b) { return carefulFOrdLessThan(b, a); }
bool carefulFOrdGreaterThanEqual(const Real a, const Real b) { return carefulFOrdLessThanEqual(b, a); }
bool carefulFOrdEqual(const Real a, const Real b) { return areOrdered(a, b) && rankOf(a) == rankOf(b); }
bool carefulFUnordNotEqual(const Real a, const Real b) { return !carefulFOrdEqual(a, b); }
#endif

#ifdef FLAWED_SIGN
Real carefulFNegate(const Real a) { return realOf(bitsOf(a) ^ SIGN); }
Real carefulFAbs(const Real a) { return realOf(sizeOf(a)); }
#endif

#if WIDE && defined(FLAWED_CONVERSION)
double carefulFConvert(const float a) {
  int power;
  Bits digits = significandOf(a, power);
  Bits special = sizeOf(a) == 0 ? Bits(0) : (isNan(a) ? QUIET_NAN : INFINITE);
  return realOf((Bits(signOf(a)) << 32) | (isOrdinary(sizeOf(a)) ? nearestTo(digits, power) : special));
}

float carefulFConvert(const double a) {
  int power;
  Bits digits = significandOf(a, power);
  uint special = sizeOf(a) == 0 ? 0u : (isNan(a) ? 0x7FC00000u : 0x7F800000u);
  uint nearest = nearestTo(withSticky(uint(digits >> 24), int(digits & 0xFFFFFFu)), power + 24);
  return realOf(uint(signOf(a) >> 32) | (isOrdinary(sizeOf(a)) ? nearest : special));
}
#endif

#undef Real
#undef Real4
#undef Bits
#undef Signed
