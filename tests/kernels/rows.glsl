// What the kernels here share. Each is sound as it stands, and has one bug for each word in capitals that it tests.
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require

#ifdef f16
#define Stored float16_t
#else
#define Stored float
#endif

const uint lanes = 64;
#define infinity uintBitsToFloat(0x7F800000u)
layout(local_size_x = lanes) in;
shared float board[lanes];

float inHalf(float value) { return unpackHalf2x16(packHalf2x16(vec2(value))).x; }

float overLanes(float value, bool isSum) {
  uint lane = gl_LocalInvocationID.x;
  board[lane] = value;
#ifndef NO_FIRST_BARRIER
  barrier();
#endif
  for (uint span = lanes / 2; span > 0; span /= 2) {
    if (lane < span) board[lane] = isSum ? board[lane] + board[lane + span] : max(board[lane], board[lane + span]);
    barrier();
  }
  value = board[0];
#ifndef NO_LAST_BARRIER
  barrier();
#endif
  return value;
}

float sumOverLanes(float value) { return overLanes(value, true); }
float maxOverLanes(float value) { return overLanes(value, false); }
