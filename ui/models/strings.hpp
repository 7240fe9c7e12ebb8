#pragma once

#include <QString>
#include <string_view>

#include "engine/analysis/experiment.hpp"

namespace ulp::ui {

inline QString qt(std::string_view text) { return QString::fromUtf8(text.data(), static_cast<qsizetype>(text.size())); }

inline QString runLetter(int run) { return qt(letterOfRun(run)); }

}  // namespace ulp::ui
