#pragma once

#include <QTemporaryDir>

#include "engine/ulpscope.hpp"
#include "tests/support/support.hpp"

namespace ulp::test {

/// Shaders and their descriptions, in a folder that lasts as long as this does.
class OwnKernels {
 public:
  [[nodiscard]] QString path(const QString& name) const { return folder_.filePath(name); }

  Run described(const std::string& description, DType storage = DType::F32) {
    const QString file = path(QString("%1.toml").arg(++count_));
    writeBytes(file, QByteArray::fromStdString(description));
    return {.arithmetic = {storage}, .subject = Foreign{Foreign::Shader{file.toStdString()}}};
  }

  /// One of tests/kernels, with these words defined.
  Run listed(const QString& name, const std::vector<std::string>& words, DType storage = DType::F32) {
    const QString kernels = ULPSCOPE_SOURCE_DIR "/tests/kernels/";
    const QString text = QString(bytesIn(kernels + name + ".toml")).replace("source = \"", "source = \"" + kernels);
    return described(fmt::format("{}defines = {{ {} }}", text.toStdString(),
                                 joined(words, ", ", [](const std::string& word) { return word + " = 1"; })),
                     storage);
  }

  /// One invocation for each row runs `body`, which sees x, y, start and columns.
  Run byRows(const std::string& body, const std::string& keys = usualKeys, const std::string& declarations = "") {
    const std::string name = fmt::format("{}.comp", count_);
    writeBytes(path(name.c_str()), QByteArray::fromStdString("#version 450\n" + declarations + R"(
layout(binding = 0) buffer In { float x[]; };
layout(binding = 1) buffer Out { float y[]; };
layout(push_constant) uniform Sizes { uint columns; };
void main() {
  uint start = gl_WorkGroupID.x * columns;
)" + body + "\n}\n"));
    return described(fmt::format("source = \"{}\"\n{}", name, keys));
  }

  static constexpr const char* usualKeys = "bindings = ['x', 'y']\npush = ['u32: columns']\ngroups = ['rows']\n";
  static constexpr const char* copy = "for (uint i = 0; i < columns; ++i) y[start + i] = x[start + i];";

 private:
  QTemporaryDir folder_;
  int count_ = 0;
};

inline Run commandRun(const std::string& line) { return {.subject = Foreign{Foreign::Command{line}}}; }

}  // namespace ulp::test
