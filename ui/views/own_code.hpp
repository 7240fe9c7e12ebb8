#pragma once

#include <QWidget>

#include "ui/models/session.hpp"

// The ways in for the user's own shaders and commands.

namespace ulp::ui {

/// Whether it is GLSL, SPIR-V or the description of such a shader.
bool isShaderPath(const std::string& path);

/// Makes it a run. A shader that has no description beside it gets a draft, for the user to complete.
void openShader(QWidget* parent, Session& session, const std::string& path);

/// Changes a shader's description, or a command's line.
void editOwnCode(QWidget* parent, Session& session, size_t run);

void askForCommand(QWidget* parent, Session& session);

/// Saves the chosen run's steps as a shader, and makes that a run.
void startShader(QWidget* parent, Session& session);

}  // namespace ulp::ui
