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

#if USES_F64
double load_f64(uvec2 base, int i) { return packDouble2x32(WordPairs(base).at[uint(i)]); }
void store(uvec2 base, int i, double value) { WordPairs(base).at[uint(i)] = unpackDouble2x32(value); }
#endif
