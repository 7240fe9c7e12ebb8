#include <QDir>
#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QTemporaryDir>

#include "engine/io/archive.hpp"
#include "engine/io/literal.hpp"
#include "engine/io/tensor_file.hpp"
#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

const std::vector<double> sample{1.5, -2.25, -infinity, 4, 0.5, 6};

void flatten(const QJsonValue& value, size_t depth, Shape& shape, std::vector<double>& values) {
  if (!value.isArray()) return values.push_back(value.isString() ? -infinity : value.toVariant().toDouble());
  if (shape.size() == depth) shape.push_back(value.toArray().size());
  for (const QJsonValue item : value.toArray()) flatten(item, depth + 1, shape, values);
}

}  // namespace

class ReadingTest : public QObject {
  Q_OBJECT

  QTemporaryDir folder_;

  std::string refusalOf(const QString& name, const QByteArray& bytes, const std::string& part = {}) {
    writeBytes(folder_.filePath(name), bytes);
    return errorOf([&] { valuesIn(folder_.filePath(name), part); });
  }

 private slots:
  void sampleFilesReadAsExpected() {
    const QJsonObject expected = QJsonDocument::fromJson(bytesIn(dataPath("expected.json"))).object();
    QCOMPARE(expected.size(), 16);
    for (auto entry = expected.begin(); entry != expected.end(); ++entry) {
      const auto read = [&] { return std::get<Tensor>(parseSource(dataPath(entry.key()).toStdString()).source); };
      if (entry->isObject()) {
        VERIFY_HAS(errorOf(read), entry->toObject()["error"].toString().toStdString());
        continue;
      }
      Shape shape;
      std::vector<double> values;
      flatten(*entry, 0, shape, values);
      QCOMPARE(read().shape(), shape);
      VERIFY_CLEAN(differenceOf(read().values(), values));
    }
  }

  void writtenFilesReadBack() {
    for (const char* name : {"x.npy", "x.csv", "x.TSV"}) {
      const std::string path = folder_.filePath(name).toStdString();
      for (const DType dtype : {DType::F64, DType::F32, DType::F16, DType::BF16, DType::E4M3, DType::Index}) {
        const Tensor x = normalTensor({3, 4}, dtype).viewed(Layout::columnMajor({4, 3}));
        writeTensor(path, x);
        VERIFY_CLEAN(
            differenceOf(realise(loadInput(path), dtype == DType::F64 ? dtype : DType::F32).values(), x.values()));
      }
    }
    VERIFY_HAS(errorOf([] { writeFile("/dev/full", "values"); }), "No space left");
  }

  void everyTruncationIsRefused() {
    for (const auto& [name, part] : {std::pair("fortran.npy", ""),
                                     {"compressed.npz", "logits"},
                                     {"model.safetensors", "layer.0.fp8"},
                                     {"model.gguf", "q4_0"}}) {
      const QByteArray bytes = bytesIn(dataPath(name));
      const std::vector<double> right = valuesIn(dataPath(name), part);
      for (qsizetype size = 6; size < bytes.size(); ++size) {
        const std::string refusal = refusalOf(name, bytes.left(size), part);
        // A tensor that lies before the cut is still whole.
        if (refusal == "no error") VERIFY_CLEAN(differenceOf(valuesIn(folder_.filePath(name), part), right));
        if (refusal != "no error") VERIFY_HAS(refusal, "truncated");
      }
    }
  }

  void oneTensorOfAHugeFileIsReadAlone() {
    const QByteArray header = R"({"big":{"dtype":"F32","shape":[100000,100000],"data_offsets":[4,40000000004]},)"
                              R"("one":{"dtype":"F32","shape":[],"data_offsets":[0,4]}})";
    const QString path = folder_.filePath("huge.safetensors");
    writeBytes(path, QByteArray(1, static_cast<char>(header.size())) + QByteArray(7, 0) + header +
                         QByteArray("\0\0\x20\x40", 4));
    std::filesystem::resize_file(path.toStdString(), 40'000'001'000);  // sparse
    QCOMPARE(listTensors(path.toStdString())[0].description, "f32 [100000, 100000]");
    QCOMPARE(valuesIn(path, "one"), std::vector{2.5});
    VERIFY_HAS(errorOf([&] { valuesIn(path, "big"); }), "2^28");
    VERIFY_HAS(errorOf([&] { valuesIn(path); }), "FILE:NAME, from big, one");
  }

  void ggufTensorsReadAsGgmlUnpacksThem() {
    for (const std::string type : {"f32", "f16", "bf16", "q8_0", "q4_0", "mxfp4"}) {
      const Tensor got = readTensor(dataPath("model.gguf").toStdString(), type).tensor;
      QCOMPARE(got.shape(), Shape({2, 64}));
      VERIFY_CLEAN(differenceOf(got.values(), valuesIn(dataPath("model_gguf.npz"), type)));
    }
    VERIFY_HAS(errorOf([] { valuesIn(dataPath("model.gguf"), "other"); }), "its GGUF type is q5_0");
  }

  void safetensorsHoldsTheRarerBytes() {
    for (const auto& [code, wanted] :
         std::map<std::string, std::vector<double>>{{"F8_E4M3FNUZ", {1, notANumber, 240}},
                                                    {"F8_E5M2FNUZ", {1, notANumber, 57344}},
                                                    {"F8_E8M0", {0x1p-63, 2, 1}}}) {
      const std::string header = replaced("{'x':{'dtype':'" + code + "','shape':[3],'data_offsets':[0,3]}}", "'", "\"");
      const auto length = std::bit_cast<std::array<char, 8>>(uint64_t{header.size()});
      writeBytes(folder_.filePath("x.safetensors"), QByteArray(length.data(), 8) + header.c_str() + "\x40\x80\x7F");
      VERIFY_CLEAN(differenceOf(valuesIn(folder_.filePath("x.safetensors")), wanted));
    }
  }

  void rawBytesNeedADtypeAndShape() {
    const QByteArray halves("\x00\x3E\x80\xC0\x00\xFC", 6);
    VERIFY_HAS(refusalOf("dump.bin", halves), "FILE:f16[64,256]");
    VERIFY_HAS(refusalOf("dump.bin", halves, "f32[3]"), "needs 12 bytes, but the file has 6");
    VERIFY_CLEAN(
        differenceOf(realise(parseSource(folder_.filePath("dump.bin:F16[3]").toStdString()), DType::F16).values(),
                     {1.5, -2.25, -infinity}));
  }

  void nothingIsUnpickled() {
    VERIFY_HAS(refusalOf("model.pt", "\x80\x02"), "save_file");
    VERIFY_HAS(refusalOf("model.bin", bytesIn(dataPath("compressed.npz")).replace("logits.npy", "a/data.pkl")),
               "never loaded");
    VERIFY_HAS(
        refusalOf("objects.npy", bytesIn(dataPath("scalar.npy")).replace("'<f4'", "'|O' ").replace("'<f8'", "'|O' ")),
        "pickled");
  }

  void aDamagedArchiveIsRefused() {
    QByteArray bytes = bytesIn(dataPath("compressed.npz"));
    bytes[bytes.indexOf("PK\1\2") + 16] = 1;  // its checksum
    bytes[14] = 1;
    VERIFY_HAS(refusalOf("bad.npz", bytes, "logits"), "damaged");
  }

  void jsonObjectsHoldSeveralTensors() {
    writeBytes(folder_.filePath("dump.json"),
               QByteArray("{'note': 'NaN \\' x', 'batch': {'x': [1, NaN, -Infinity]}, 'y': 2}").replace('\'', '"'));
    VERIFY_CLEAN(differenceOf(valuesIn(folder_.filePath("dump.json"), "batch.x"), {1, notANumber, -infinity}));
    VERIFY_HAS(refusalOf("dump.json", "{\"x\":\n [1, 2}"), "line 2");
  }

  void jsonKeepsEveryValue() {
    const QString path = folder_.filePath("signs.json");
    writeBytes(path, "// saved by hand\n{\"x\": [-0, 0, 1e-0, -1e999], \"-0\": -0, \"fill\": -Infinity}");
    VERIFY_CLEAN(differenceOf(valuesIn(path, "x"), {0, 0, 1, -infinity}));
    QVERIFY(std::signbit(valuesIn(path, "x")[0]) && !std::signbit(valuesIn(path, "x")[1]));
    QVERIFY(std::signbit(valuesIn(path, "-0")[0]) && std::signbit(parseLiteral("[-0]").at(0)));
    QCOMPARE(valuesIn(path, "fill"), std::vector{-infinity});
    VERIFY_HAS(refusalOf("twice.json", R"({"x": [1], "x": [2]})"), "'x' comes twice");
    VERIFY_HAS(refusalOf("twice.json", R"({"a.x": [1], "a": {"x": [2]}})"), "'a.x' comes twice");
  }

  void anIndexLeadsToItsShards() {
    QFile::copy(dataPath("model.safetensors"), folder_.filePath("model-00001-of-00002.safetensors"));
    const std::string index = folder_.filePath("model.safetensors.index.json").toStdString();
    writeFile(index, R"({"metadata": {"total_size": 27}, "weight_map": {
                          "layer.0.scores": "model-00001-of-00002.safetensors",
                          "layer.1.scores": "model-00002-of-00002.safetensors"}})");
    QCOMPARE(joined(listTensors(index), " ", [](const auto& entry) { return entry.name; }),
             "layer.0.scores layer.1.scores");
    const InputSpec scores = parseSource(index + ":layer.0.scores");
    QCOMPARE(std::get<Tensor>(scores.source).values(), sample);
    QVERIFY(scores.path.ends_with("/model-00001-of-00002.safetensors"));  // which is the file to watch
    VERIFY_HAS(errorOf([&] { readTensor(index); }), "it holds 2 tensors");
    VERIFY_HAS(errorOf([&] { readTensor(index, "layer.1.scores"); }), "model-00002-of-00002.safetensors: No such file");
  }

  /// NumPy saved these from ml_dtypes' float8_e5m2.
  void opaqueBytesTakeTheDtypeThatIsNamed() {
    const std::vector<double> saved{1.5, -2.5, -infinity, 4, 0.5, 6};
    const auto specOf = [](const char* source, std::optional<DType> declared = {}) {
      return parseSource(dataPath(source).toStdString(), declared);
    };
    for (const InputSpec& spec : {specOf("e5m2_as_void.npy", DType::E5M2), specOf("e5m2_as_void.npy:E5M2", DType::E4M3),
                                  specOf("opaque.npz:scores", DType::E5M2), specOf("opaque.npz:scores:e5m2")}) {
      QCOMPARE(std::get<Tensor>(spec.source).values(), saved);
      QCOMPARE(readTensor(spec.path, spec.part).tensor.values(), saved);  // as the window reads it again
    }
    VERIFY_HAS(specOf("e5m2_as_void.npy", DType::F32).note, "read as e4m3; add :e5m2");
    QCOMPARE(std::get<Tensor>(specOf("bf16_as_void.npy", DType::F16).source).values(), sample);
    QCOMPARE(valuesIn(dataPath("bf16_as_void.npy"), "f16")[0], 1.9375);    // 0x3FC0
    QCOMPARE(valuesIn(dataPath("opaque.npz"), "e4m3"), std::vector{7.0});  // a name comes first
    VERIFY_HAS(errorOf([&] { specOf("bf16_as_void.npy:e5m2"); }), "2 opaque bytes");
    VERIFY_HAS(errorOf([&] { specOf("fortran.npy:f16"); }), "a dtype of its own");
  }

  void integersKeepTheirType() {
    const std::string copy = folder_.filePath("copy.npy").toStdString();
    for (const QString type : {"i64", "u8"}) {
      const LoadedTensor loaded = readTensor(dataPath(type + ".npy").toStdString());
      QCOMPARE(loaded.integers.value().name(), type.toStdString());
      writeTensor(copy, loaded.tensor, loaded.integers);
      QCOMPARE(bytesIn(copy.c_str()), bytesIn(dataPath(type + ".npy")));  // NumPy's own
    }
    VERIFY_HAS(errorOf([&] { writeTensor(copy, parseLiteral("[256]"), IntegerType::named("u8")); }),
               "256 is no value of u8");

    const QString raw = folder_.filePath("codes.bin");
    writeBytes(raw, QByteArray("\x80\xFF\x00\x7F\x00\x00\x00\x40", 8));
    QCOMPARE(valuesIn(raw, "u8[8]"), std::vector<double>({128, 255, 0, 127, 0, 0, 0, 64}));
    QCOMPARE(valuesIn(raw, "I8[8]"), std::vector<double>({-128, -1, 0, 127, 0, 0, 0, 64}));
    QCOMPARE(valuesIn(raw, "i16[4]"), std::vector<double>({-128, 0x7F00, 0, 0x4000}));
    QCOMPARE(valuesIn(raw, "u32[2]"), std::vector<double>({0x7F00FF80, 0x40000000}));
    VERIFY_HAS(readTensor(raw.toStdString(), "i64[1]").note, "rounded to f64");
  }

  /// ONNX's Python package saved these, each in the field that it is named after.
  void tensorProtosReadFromEveryField() {
    for (const auto& [name, dtype] :
         {std::pair("raw_data.pb", DType::F32), {"int32_data.pb", DType::F16}, {"double_data.pb", DType::F64}}) {
      const Tensor tensor = readTensor(dataPath(name).toStdString()).tensor;
      QVERIFY(tensor.dtype() == dtype && tensor.shape() == Shape({2, 3}));
      QCOMPARE(tensor.values(), sample);
    }
    QCOMPARE(valuesIn(dataPath("int64_data.pb")), std::vector<double>({-1, 300, 5e9}));
    const QByteArray intact = bytesIn(dataPath("raw_data.pb"));
    for (qsizetype size = 0; size < intact.size(); ++size)
      VERIFY_HAS(refusalOf("x.pb", intact.left(size)), "truncated");
    VERIFY_HAS(refusalOf("x.pb", intact.mid(2)), "more values than f32 [3]");
    VERIFY_HAS(refusalOf("model.pb", "\x08\x07\x12\x07pytorch"), "no ONNX TensorProto");
  }

  void aFileThatStartsWithABraceMayBeC() {
    writeBytes(folder_.filePath("x.txt"), "{{1.5f, -2.25f, -INFINITY},\n {4.f, .5f, 6.0f}};\n");
    QCOMPARE(valuesIn(folder_.filePath("x.txt")), sample);
  }
};

QTEST_GUILESS_MAIN(ReadingTest)
#include "reading_test.moc"
