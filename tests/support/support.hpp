#pragma once

#include <QTest>
#include <functional>

#include "engine/diagnose/inspection.hpp"
#include "engine/subject/computed.hpp"

namespace ulp::test {

/// The CPU, then Vulkan.
std::vector<Run> everyBackend(const Run& run = {});

/// A tensor that keeps its dtype and strides, as if it came from a file.
InputSpec given(const Tensor& tensor);

/// `sources` as the command line takes them.
Experiment experimentOf(const std::string& op, const std::map<std::string, std::string>& sources,
                        std::vector<Run> runs = {{}});

/// The only run's result. Throws its failure, if it has one.
RunResult resultOf(const Experiment& experiment);

/// Evaluates `formula` on one backend, with each tensor in its own dtype and reductions over the last axis.
Tensor evaluateFormula(const std::string& formula, const std::map<std::string, Tensor>& tensors, const Run& run = {});

Tensor normalTensor(const Shape& shape, DType dtype = DType::F32, uint64_t seed = 1, double scale = 3);

/// The message of the Error that `work` throws, or "no error".
std::string errorOf(const std::function<void()>& work);

/// Empty if both hold the same values, NaN included; else the first difference.
std::string differenceOf(const std::vector<double>& got, const std::vector<double>& wanted);

/// Of a tensor file.
std::vector<double> valuesIn(const QString& path, const std::string& part = {});

void writeBytes(const QString& path, const QByteArray& bytes);
QByteArray bytesIn(const QString& path);

QString dataPath(const QString& name);

/// Published data, which is not part of the project and may be absent.
QString publishedPath(const QString& name);
inline QString mnistPath() { return publishedPath("mnist_logits.npy"); }

}  // namespace ulp::test

/// For checks that describe what is wrong, and return nothing if all is well.
#define VERIFY_CLEAN(complaint)                             \
  do {                                                      \
    const std::string found = fmt::format("{}", complaint); \
    QVERIFY2(found.empty(), found.c_str());                 \
  } while (false)

#define VERIFY_HAS(text, part)                         \
  do {                                                 \
    const std::string whole = fmt::format("{}", text); \
    QVERIFY2(whole.contains(part), whole.c_str());     \
  } while (false)
