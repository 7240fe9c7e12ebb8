// One expression of the driver's own built-ins, with nothing to keep it from its freedoms.
layout(local_size_x = 64) in;

void main() {
  int i = int(gl_GlobalInvocationID.x);
  int count = NUMBER(2);
  if (i >= count) return;
  float a = load_f32(PAIR(0), i);
  float b = load_f32(PAIR(0), count + i);
  float c = load_f32(PAIR(0), 2 * count + i);
  store(PAIR(0), i, $EXPRESSION);
}
