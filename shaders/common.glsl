// What every kernel starts with. Tensors are reached through device addresses, so neither the number of bindings nor
// their size limits a stage. 16-bit floats and masks are read packed, and every narrow value is written as f32.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require

// Addresses, extents, strides and constants: as uniforms, they neither force a recompile nor get folded.
layout(set = 0, binding = 0, std140) uniform Parameters { uvec4 parameters[PARAMETER_ROWS]; };

// A stage is cut into short submissions, each a range of workgroups and of positions.
layout(push_constant) uniform Part {
  int firstGroup;
  int begin;
  int end;
} part;

layout(buffer_reference, std430, buffer_reference_align = 4) buffer Words { uint at[]; };
layout(buffer_reference, std430, buffer_reference_align = 8) buffer WordPairs { uvec2 at[]; };

#define WORD(n) parameters[(n) / 4][(n) % 4]
#define NUMBER(n) int(WORD(n))
#define PAIR(n) uvec2(WORD(n), WORD(n + 1))

uint byteAt(uvec2 base, int i) { return bitfieldExtract(Words(base).at[i >> 2], (i & 3) * 8, 8); }
uint halfAt(uvec2 base, int i) { return bitfieldExtract(Words(base).at[i >> 1], (i & 1) * 16, 16); }

// By hand, since a device may flush subnormals when it unpacks halves.
float fromHalf(uint bits) {
  uint rest = bits & 0x7FFFu;
  uint magnitude = rest < 0x400u ? floatBitsToUint(float(rest) * 5.9604644775390625e-8)
                                 : (rest << 13) + (rest >= 0x7C00u ? 0x70000000u : 0x38000000u);
  return uintBitsToFloat(magnitude | ((bits & 0x8000u) << 16));
}

int load_i32(uvec2 base, int i) { return int(Words(base).at[uint(i)]); }
float load_f32(uvec2 base, int i) { return uintBitsToFloat(Words(base).at[uint(i)]); }
float load_f16(uvec2 base, int i) { return fromHalf(halfAt(base, i)); }
float load_bf16(uvec2 base, int i) { return uintBitsToFloat(halfAt(base, i) << 16); }
float load_bool(uvec2 base, int i) { return byteAt(base, i) != 0u ? 1.0 : 0.0; }

void store(uvec2 base, int i, int value) { Words(base).at[uint(i)] = uint(value); }
void store(uvec2 base, int i, float value) { Words(base).at[uint(i)] = floatBitsToUint(value); }

int maximumOf(int a, int b) { return max(a, b); }

// The bit-level pieces that elementary.glsl builds on.
float copySign(float a, float b) { return uintBitsToFloat((floatBitsToUint(a) & 0x7FFFFFFFu) | (floatBitsToUint(b) & 0x80000000u)); }
float binade(float x) { return uintBitsToFloat(floatBitsToUint(x) & 0x7F800000u); }
float upperHalf(float x) { return uintBitsToFloat(floatBitsToUint(x) & 0xFFFFF000u); }
float exponentField(float x) { return float(int(floatBitsToUint(x) >> 23) - 127); }
float twoTo(float k) { return intBitsToFloat((int(k) + 127) << 23); }
bool isNan(float x) { return (floatBitsToUint(x) & 0x7FFFFFFFu) > 0x7F800000u; }

#if USES_F64
double load_f64(uvec2 base, int i) { return packDouble2x32(WordPairs(base).at[uint(i)]); }
void store(uvec2 base, int i, double value) { WordPairs(base).at[uint(i)] = unpackDouble2x32(value); }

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
