#pragma once

#include "ui/models/opening.hpp"
#include "ui/models/session.hpp"

class QWidget;

namespace ulp::ui {

// These ask only what the files do not tell: the dtype and shape of raw bytes, and which tensor goes where.

/// Nothing if the user cancels.
std::vector<std::string> askForFiles(QWidget* parent);

/// Returns whether an output made elsewhere was among them.
bool openTensors(QWidget* parent, Session& session, std::vector<std::string> files);

/// Asks for a file, for one input or output.
void openInto(QWidget* parent, Session& session, const Opening::Place& place);

}  // namespace ulp::ui
