#version 450
#include "rows.glsl"

layout(binding = 0) readonly buffer X { Stored x[]; };
layout(binding = 1) buffer Y { Stored y[]; };
layout(push_constant) uniform Sizes { uint count; };

float logistic(float value) {
#if defined(EXP_OVER_EXP)
  return exp(value) / (1 + exp(value));
#elif defined(CLAMPED)
  return 1 / (1 + exp(-clamp(value, -9, 9)));
#else
  return 1 / (1 + exp(-value));
#endif
}

void main() {
  uint place = gl_GlobalInvocationID.x;
#if defined(WHOLE_QUADS)
  if (place >= count / 4 * 4) return;
#elif defined(ONE_TOO_FAR)
  if (place > count) return;
#else
  if (place >= count) return;
#endif
  float value = float(x[place]);
#ifdef silu
  y[place] = Stored(value * logistic(value));
#else
  y[place] = Stored(logistic(value));
#endif
}
