#pragma once

#include <QStatusBar>

#include "ui/models/session.hpp"

namespace ulp::ui {

/// The input's size, the Vulkan device and what was assumed of files; during long work, progress and Cancel.
QStatusBar* makeStatusBar(Session& session);

}  // namespace ulp::ui
