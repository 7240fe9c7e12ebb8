#include "engine/io/literal.hpp"
#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

/// The shape, the values and the note, or the refusal.
std::string readingOf(const std::string& text) {
  std::string reading;
  const std::string refusal = errorOf([&] {
    const LoadedTensor loaded = parseText(text);
    reading =
        fmt::format("{}: {}. {}", describe(loaded.tensor.shape()), joined(loaded.tensor.values(), " "), loaded.note);
  });
  return text + " -> " + (reading.empty() ? refusal : reading);
}

using Cases = std::vector<std::pair<std::string, std::string>>;

}  // namespace

class TableTest : public QObject {
  Q_OBJECT

 private slots:
  void oneTableAsPeopleTypeOrSaveIt() {
    for (const char* text :
         {"\uFEFF1.5\t-2.25\t-INF\r\n\r\n4\t0.5\t6\r\n", "1.5;-2.25;-inf\r4;0.5;6",
          "a,b,c\r1.5,-2.25,-inf\r\n4,0.5,6\n", "Run 3\n\na,b,c,\n1.5, -2.25, -inf,\n,,,\n4, 0.5, 6,\n",
          "Exported,2024-01-02\nRows,2\n\na,b,c\nm,m,s\n1.5,-2.25,-inf\n4,0.5,6",
          "The logits of run 3\n1.5 -2.25 -inf\n4 0.5 6", "# 2 x 3\n0x1.8p+0 -0x1.2p+1 -inf\n0x1p+2 0x1p-1 0x1.8p+2",
          "1.5f, -2.25f, -INFINITY,\n4.0f, 0.5f, 6.0f,", ",0,1,2\n0,1.5,-2.25,-inf\n1,4.0,0.5,6.0",
          "Index,a,b,c\n1,1.5,-2.25,-inf\n2,4.0,0.5,6.0", ",a,b,c\n2024-01-01,1.5,-2.25,-inf\n2024-01-02,4.0,0.5,6.0",
          "name,a,b,c\n\"one, first\",1.5,-2.25,-inf\ntwo,4,0.5,6", "\"1,5\",\"-2,25\",-inf\n4,\"0,5\",6",
          ";;;\n;1,5;-2,25;-inf\n;4;0,5;6", "     a     b    c\n0  1.5 -2.25 -inf\n1  4.0  0.50  6.0",
          "       a     b    c\nstep\n0    1.5 -2.25 -inf\n1    4.0  0.50  6.0",
          "     0     1    2\n0  1.5 -2.25 -inf\n1  4.0  0.50  6.0",
          "| a | b | c |\n|---|---|---|\n| 1.5 | -2.25 | -inf |\n| 4 | 0.5 | 6 |",
          "```csv\n1.5|-2.25|-inf\n4|0.5|6\n```"})
      VERIFY_HAS(readingOf(text), "-> [2, 3]: 1.5 -2.25 -inf 4 0.5 6.");
  }

  void whatIsSkippedIsNamed() {
    const Cases cases{{"loss\n1\n2\n", "[2]: 1 2. skipped 1 line above the values, 'loss'"},
                      {",a\n0,5\n1,6", "[2]: 5 6. skipped 1 line above the values, ',a'; took column 1 for row names"},
                      {"Title\n\"\"\nloss\n1\n2", "[2]: 1 2. skipped 3 lines above the values, down to 'loss'"},
                      {"1\n\n# 2\n3", "[2]: 1 3. skipped 2 empty or comment lines among the values"},
                      {"0,1\n2,3", "[2, 2]: 0 1 2 3. took the first row, 0, 1, ..., for values"}};
    for (const auto& [text, reading] : cases) VERIFY_HAS(readingOf(text), "-> " + reading);
  }

  void aFirstValueIsNeverTakenForATitle() {
    QCOMPARE(parseLiteral("1.5f-5\n2\n3").values(), std::vector<double>({1.5e-5F, 2, 3}));
    for (const std::string first :
         {"1.5x", "1.5e", "1..5", "(15)", "15%", "<1", "x=1.5", "n/a", "NULL", "#DIV/0!", "0x3c00", "１５"}) {
      VERIFY_HAS(readingOf(first + "\n2\n3"), "-> line 1, column 1: '" + first);
      VERIFY_HAS(readingOf(fmt::format("a,b\n{0},2\n{0},4", first)), "-> line 2, column 1: '" + first);
    }
  }

  void whatMayHoldValuesIsNeverSkipped() {
    const Cases cases{{"a,b,c\n,1,2\n,4,5", "line 2, column 1 is empty"},
                      {"a,b,c\n1,2,\n4,5,", "line 2, column 3 is empty"},
                      {"1,2,3\n4,,6", "line 2, column 2 is empty"},
                      {",2,3\n4,5,6", "line 1, column 1 is empty"},
                      {"1,x,3\n4,5,6", "line 1, column 2: 'x'"},
                      {"l.5,2,3\n4,5,6", "line 1, column 1: 'l.5'"},
                      {"x,1,2,3\n4,5,6", "line 1, column 1: 'x'"},
                      {"Run 3\n1 2\n3 4", "start it with #"},
                      {"name,a\n\"one\nmore\",1\ntwo,2", "line 2 leaves a quote open"},
                      {"loss\n\"\"\n1", "line 2, column 1 is empty"},
                      {"\"\"\n\"\"", "line 1, column 1 is empty"},
                      {",a,b\n0,1,\n1,2,", "line 2, column 3 is empty"},
                      {"1,2\n#N/A,4", "'#N/A' is not a number"},
                      {"1,2\n3,4\nTotal,6", "'Total'"},
                      {"1,2\na,b\n3,4", "line 2, column 1: 'a'"},
                      {"1,2\n3,4\n5", "row 3 has 1 value, row 1 has 2"},
                      {"a,b\n", "'a' is not a number"}};
    for (const auto& [text, cause] : cases) VERIFY_HAS(readingOf(text), cause);
  }

  void whatIsAmbiguousIsRefused() {
    for (const char* indexed : {"step,a,b\n0,1.5,2\n1,3,4", "id,a,b\n17,1.5,2.0\n42,3.0,4.0",
                                "id,0,1\n0,1.5,2.0\n1,3.0,4.0", "#,a,b\n1,1.5,2\n2,3,4", ",a,b\n1.5,2,3\n4.5,5,6",
                                "index,a\n7,1\n3,2", "\"a\" \"b\"\n\"1\" 1.5 2\n\"2\" 3 4"})
      VERIFY_HAS(readingOf(indexed), "-> column 1 could be row numbers or values");
    for (const char* commas : {"1,5\t2,5", "1,234\t2\n3\t4", "1,5;2.5\n3;4", "loss\n7,5\n2,25"})
      VERIFY_HAS(readingOf(commas), "is ambiguous");
    for (const char* numbered : {"0,1,2\n0.5,1.5,2.5", "0\n0.5\n1.5", "name,0,1\na,0.5,1.5"})
      VERIFY_HAS(readingOf(numbered), "could be column numbers or values");
    VERIFY_HAS(readingOf("name,a\nx,1\ny,2\nTotal,3"), "line 4 could be a total");
    VERIFY_HAS(readingOf("a,b,\n1.5,2.5,0\n3.5,4.5,1"), "column 3 has no name");
  }
};

QTEST_GUILESS_MAIN(TableTest)
#include "table_test.moc"
