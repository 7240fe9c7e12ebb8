#include <QFile>
#include <QTemporaryDir>

#include "engine/io/literal.hpp"
#include "engine/io/npy.hpp"
#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

const std::vector<double> sample{1.5, -2.25, -infinity, 4, 0.5, 6};

std::string contentsOf(const QString& name) {
  QFile file(dataPath(name));
  file.open(QIODevice::ReadOnly);
  return file.readAll().toStdString();
}

}  // namespace

class ReadingTest : public QObject {
  Q_OBJECT

 private slots:
  void filesAsNumpyWritesThem() {
    const auto read = [](const char* name) { return readNpy(dataPath(name).toStdString()); };
    for (const char* name : {"fortran.npy", "big_endian.npy", "bf16_as_void.npy"})
      VERIFY_CLEAN(differenceOf(read(name).tensor.values(), sample));
    VERIFY_HAS(read("bf16_as_void.npy").note, "bf16");
    VERIFY_CLEAN(differenceOf(read("mask.npy").tensor.values(), {1, 0, 0, 1, 0, 1}));
    VERIFY_CLEAN(differenceOf(read("scalar.npy").tensor.values(), {2.5}));
  }

  void writtenFilesReadBackAndEveryTruncationIsRefused() {
    const QTemporaryDir folder;
    const std::string path = folder.filePath("x.npy").toStdString();
    for (const DType dtype : {DType::F64, DType::F32, DType::F16, DType::BF16, DType::Index}) {
      const Tensor x = normalTensor({3, 4}, dtype).viewed(Layout::columnMajor({4, 3}));
      writeNpy(path, x);
      VERIFY_CLEAN(differenceOf(readNpy(path).tensor.values(), x.values()));
    }
    for (auto size = std::filesystem::file_size(path) - 1; size >= 6; --size) {
      std::filesystem::resize_file(path, size);
      VERIFY_HAS(errorOf([&] { readNpy(path); }), "truncated");
    }
    VERIFY_HAS(errorOf([] { writeNpy("/dev/full", normalTensor({4})); }), "No space left");
  }

  void valuesAsPeopleTypeOrPasteThem() {
    for (const std::string& text : {contentsOf("numpy_print.txt"), contentsOf("torch_print.txt"),
                                    std::string("[[+1.5,-2.25,-Infinity],[4.,.5,6e0],]"),
                                    std::string("\xEF\xBB\xBF"
                                                "1.5\t-2.25\t-INF\r\n\r\n4\t0.5\t6\r\n"),
                                    std::string("1.5;-2.25;-inf\r4;0.5;6")}) {
      QCOMPARE(parseLiteral(text).shape(), Shape({2, 3}));
      VERIFY_CLEAN(differenceOf(realise(parseSource(text), DType::F32).values(), sample));
    }
    QCOMPARE(parseLiteral("[True, false]").dtype(), DType::Bool);
    const std::map<std::string, std::string> refusals{{contentsOf("elided_print.txt"), "leaves values out"},
                                                      {"1,2,3\n4,5", "row 2 has 2 values, row 1 has 3"},
                                                      {"[1,[2]]", "mixed"},
                                                      {"[1,,2]", "missing"},
                                                      {"1,5\t2,5", "ambiguous"},
                                                      {"[1, two]", "'two' is not a number"}};
    for (const auto& refusal : refusals) VERIFY_HAS(errorOf([&] { parseLiteral(refusal.first); }), refusal.second);
  }
};

QTEST_GUILESS_MAIN(ReadingTest)
#include "reading_test.moc"
