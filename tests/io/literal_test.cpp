#include "engine/io/literal.hpp"

#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

/// The shape and the values, or the refusal.
std::string readingOf(const std::string& text) {
  std::string reading;
  const std::string refusal = errorOf([&] {
    const Tensor tensor = std::get<Tensor>(parseSource(text).source);
    reading = describe(tensor.shape()) + ": " + joined(tensor.values(), " ");
  });
  return text + " -> " + (reading.empty() ? refusal : reading + ".");
}

using Cases = std::vector<std::pair<std::string, std::string>>;

}  // namespace

class LiteralTest : public QObject {
  Q_OBJECT

 private slots:
  void oneMatrixInManyLanguages() {
    for (const char* text :
         {"[[+1.5,-2.25,-Infinity],[4.,.5,6e0],]", R"([["1.5","−2.25","-inf"],["4","0.5","6"]])",
          "x = np.array([[1.5, -2.25, -inf], [4, 0.5, 6]], dtype=np.float32)",
          "Parameter containing:\ntensor([[1.5, -2.25, -inf],\n [4, 0.5, 6]], device='cuda:0', requires_grad=True)",
          "Out[3]: array([[1.5, -2.25, -inf], [4, 0.5, 6]])",
          "```python\r\n# x\r\n[[1.5,-2.25,-inf],  # first\r\n[4,0.5,6]]\r\n```\r\n",
          "[[0x1.8p+0, -0x1.2p+1, -inf], [0X1P2, 0x1p-1f, 0x1.8000000000000p+2]]",
          "{{1.5f,-2.25F,-INFINITY},{4.f,5e-1f,6.0L}}",
          "static const float x[2][3] = {\n  1.5f, -2.25f, -INFINITY,  // row 0\n  /* row 1 */ 4, 0.5, 6,\n};",
          "float x[][N] = {{1.5, -2.25, -INFINITY}, {4, 0.5, 6}};",
          "std::vector<std::vector<float>> x{{1.5, -2.25, -INFINITY}, {4, 0.5, 6}};", "[1.5 -2.25 -Inf; 4 0.5 6]",
          "A = [1.5, -2.25, -Inf;  % first\n     4, 0.5, 6];", "Float32[1.5f0 -2.25f0 -Inf; 4.0f0 5.0f-1 0.6D+01]",
          "<tf.Tensor: shape=(2, 3), dtype=float64, numpy=\narray([[1.5, -2.25, -inf],\n [4., 0.5, 6.]])>",
          "<tf.Variable 'w:0' shape=(2, 3) dtype=float64, numpy=\narray([[1.5, -2.25, -inf], [4., 0.5, 6.]])>",
          "tf.Tensor(\n[[ 1.5  -2.25  -inf]\n [ 4.    0.5   6.  ]], shape=(2, 3), dtype=float32)",
          "tf.constant([1.5, -2.25, -inf, 4, 0.5, 6], shape=[2, 3])"})
      VERIFY_HAS(readingOf(text), "-> [2, 3]: 1.5 -2.25 -inf 4 0.5 6.");
  }

  void scalarsAndVectors() {
    QCOMPARE(parseLiteral("[True, false]").dtype(), DType::Bool);
    QCOMPARE(parseLiteral("[0.1f, 1.5f-5, 0x1.fffffep127, 0x0.0000000000001p-1022, 0x1p-9999, 0x1p9999]").values(),
             std::vector<double>({0.1F, 1.5e-5F, 0x1.fffffep127, 0x1p-1074, 0, infinity}));
    const std::string wrapped = " 0.12345678 0.12345678 0.12345678 0.12345678 0.12345678 0.12345678";
    const Cases cases{{"tensor(2.5, grad_fn=<SumBackward0>)", "[]: 2.5."},
                      {"<tf.Tensor: shape=(), dtype=float32, numpy=2.5>", "[]: 2.5."},
                      {"tf.Tensor(2.5, shape=(), dtype=float32)", "[]: 2.5."},
                      {"tensor([], size=(0, 3))", "[0, 3]: ."},
                      {"-0x1.4p+1", "[]: -2.5."},
                      {"{1}", "[1]: 1."},
                      {"[1; 2; 3]", "[3]: 1 2 3."},
                      {"[1, 2,\n 3, 4]", "[4]: 1 2 3 4."},
                      {"[" + wrapped + "\n" + wrapped + "]", "[12]"}};
    for (const auto& [text, reading] : cases) VERIFY_HAS(readingOf(text), "-> " + reading);
  }

  void whatCouldBeMisreadIsRefused() {
    const Cases cases{{"[1,[2]]", "mixed"},
                      {"[1,,2]", "missing"},
                      {"[[1, 2], [3, 4]", "a ']' is missing"},
                      {"[1, two]", "'two' is not a number"},
                      {"[1,\n#N/A,\n3]", "'#N/A' is not a number"},
                      {"{1.5f32, 2}", "a type or in an exponent"},
                      {"{0x3f800000}", "a float's bits"},
                      {"[1 2; 3]", "row 2 has 1 value, row 1 has 2"},
                      {"[1 2\n 3 4]", "rows or one list"},
                      {"[1 2; 3 4]'", "''' follows"},
                      {"float x[4] = {0};", "given as [4], but the values have [1]"},
                      {"tensor(1.5), tensor(2.5)", "follows"},
                      {"tensor([1], [2])", "follows"},
                      {"np.array([1, 2]) / 3", "'/ 3' follows"},
                      {"x = 2 * np.array([1, 2])", "comes before"},
                      {"x = -[1 2]", "comes before"},
                      {"1 2\n3 4\ntensor([5])", "comes before"},
                      {"a = [1]\nb = array([2])", "comes before"}};
    for (const auto& [text, cause] : cases) VERIFY_HAS(readingOf(text), cause);
  }
};

QTEST_GUILESS_MAIN(LiteralTest)
#include "literal_test.moc"
