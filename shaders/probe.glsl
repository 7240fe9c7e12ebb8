// One expression of the driver's own arithmetic. Only under strict math does anything keep it from its freedoms.
layout(local_size_x = 64) in;

void main() {
  int i = int(gl_GlobalInvocationID.x);
  int count = NUMBER(2);
  if (i >= count) return;
  Real a = LOAD(PAIR(0), i);
  Real b = LOAD(PAIR(0), count + i);
  Real c = LOAD(PAIR(0), 2 * count + i);
  PRECISE Real y = $EXPRESSION;
  store(PAIR(0), i, y);
}
