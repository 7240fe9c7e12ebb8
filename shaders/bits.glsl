int maximumOf(int a, int b) { return max(a, b); }

// The bit-level pieces that elementary.glsl builds on.
float copySign(float a, float b) { return uintBitsToFloat((floatBitsToUint(a) & 0x7FFFFFFFu) | (floatBitsToUint(b) & 0x80000000u)); }
float binade(float x) { return uintBitsToFloat(floatBitsToUint(x) & 0x7F800000u); }
float upperHalf(float x) { return uintBitsToFloat(floatBitsToUint(x) & 0xFFFFF000u); }
float exponentField(float x) { return float(int(floatBitsToUint(x) >> 23) - 127); }
float twoTo(float k) { return intBitsToFloat((int(k) + 127) << 23); }
bool isNan(float x) { return (floatBitsToUint(x) & 0x7FFFFFFFu) > 0x7F800000u; }

#if USES_F64
double copySign(double a, double b) {
  return packDouble2x32((unpackDouble2x32(a) & uvec2(~0u, 0x7FFFFFFFu)) | (unpackDouble2x32(b) & uvec2(0u, 0x80000000u)));
}
double binade(double x) { return packDouble2x32(unpackDouble2x32(x) & uvec2(0u, 0x7FF00000u)); }
double upperHalf(double x) { return packDouble2x32(unpackDouble2x32(x) & uvec2(0xF8000000u, ~0u)); }
double exponentField(double x) { return double(int(unpackDouble2x32(x).y >> 20) - 1023); }
double twoTo(double k) { return packDouble2x32(uvec2(0u, uint(int(k) + 1023) << 20)); }
bool isNan(double x) {
  uvec2 bits = unpackDouble2x32(x);
  return ((bits.y & 0x7FFFFFFFu) | min(bits.x, 1u)) > 0x7FF00000u;
}

// Without AVX-512, lavapipe's roundEven leaves every double from 2^24 on as it is.
double nearestWhole(double x) {
  precise double size = (abs(x) + 4503599627370496.0lf) - 4503599627370496.0lf;
  return abs(x) < 4503599627370496.0lf ? copySign(size, x) : x;
}
float nearestWhole(float x) { return roundEven(x); }
#define roundEven nearestWhole
#endif

#define choose(test, a, b) mix(b, a, test)
#define CHANGED inout Real
#define OUT_OF_LINE
#define INF Real(uintBitsToFloat(0x7F800000u))
#define NOT_A_NUMBER Real(uintBitsToFloat(0x7FC00000u))
