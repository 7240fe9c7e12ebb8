#version 450
// Softmax as one would write it by hand: a subgroup takes a row, and uses the driver's own exp.
#extension GL_EXT_buffer_reference : require
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = $LANES) in;

layout(buffer_reference, std430, buffer_reference_align = 4) buffer Floats { float at[]; };
layout(set = 0, binding = 0, std140) uniform Parameters { Floats x; Floats y; uint width; };

void main() {
  uint first = gl_WorkGroupID.x * width + gl_LocalInvocationID.x;
  uint end = (gl_WorkGroupID.x + 1u) * width;
  float largest = -3.4e38;
  for (uint i = first; i < end; i += gl_WorkGroupSize.x) largest = max(largest, x.at[i]);
  largest = subgroupMax(largest);
  float total = 0.0;
  for (uint i = first; i < end; i += gl_WorkGroupSize.x) total += exp(x.at[i] - largest);
  total = subgroupAdd(total);
  for (uint i = first; i < end; i += gl_WorkGroupSize.x) y.at[i] = exp(x.at[i] - largest) / total;
}
