#include "ui/views/own_code.hpp"

#include <QDialog>
#include <QFileDialog>
#include <QInputDialog>
#include <QPlainTextEdit>
#include <QPushButton>

#include "engine/subject/shader_description.hpp"
#include "engine/subject/starter_files.hpp"
#include "engine/tensor/file.hpp"
#include "ui/models/edits.hpp"
#include "ui/plots/theme.hpp"
#include "ui/views/controls.hpp"
#include "ui/views/value_dialogs.hpp"

namespace ulp::ui {
namespace {

namespace fs = std::filesystem;

/// Returns whether it was saved.
bool editDescription(QWidget* parent, const fs::path& path, const std::string& text) {
  QDialog dialog(parent);
  QPlainTextEdit* editor = named(new QPlainTextEdit(qt(text)), "description");
  editor->setFont(numberFont());
  editor->setLineWrapMode(QPlainTextEdit::NoWrap);
  editor->setTabChangesFocus(true);
  QLabel* fault = faultLabel("description fault");
  QDialogButtonBox* buttons = furnishDialog(dialog, qt(path.filename().string()), column({editor, fault}));
  buttons->button(QDialogButtonBox::Ok)->setText(QObject::tr("Save and run"));
  QObject::connect(buttons, &QDialogButtonBox::accepted, &dialog, [&, stamp = stampOf(path)] {
    try {
      if (stampOf(path) != stamp)
        throw Error("another program has changed this file; copy your text, and open it again");
      writeFile(path, editor->toPlainText().toStdString());
      dialog.accept();
    } catch (const Error& error) {
      showFault(fault, error.what());
    }
  });
  dialog.resize(px(760), px(440));
  return dialog.exec() == QDialog::Accepted;
}

std::optional<Foreign::Command> askForLine(QWidget* parent, const std::string& line) {
  const QString text = QInputDialog::getText(
      parent, QObject::tr("Run a command"),
      QObject::tr("It gets a folder that holds the inputs as .npy files, and writes y.npy there."), QLineEdit::Normal,
      qt(line));
  return text.trimmed().isEmpty() ? std::nullopt : std::optional(Foreign::Command{text.toStdString()});
}

void addAsRun(Session& session, const Foreign& code, const std::string& op) {
  session.edit(QObject::tr("new run"), [&](Experiment& experiment) {
    if (op != experiment.op->name) switchOp(experiment, op);
    addOwnCode(experiment, code);
  });
  session.lookAtCulprit(0);
}

}  // namespace

bool isShaderPath(const std::string& path) {
  return std::set<std::string>{".comp", ".glsl", ".spv", ".toml"}.contains(
      lowerCase(fs::path(path).extension().string()));
}

void openShader(QWidget* parent, Session& session, const std::string& path) {
  const fs::path shader = fs::absolute(path).lexically_normal();
  const fs::path description =
      lowerCase(shader.extension().string()) == ".toml" ? shader : fs::path(shader).replace_extension(".toml");
  // A file that is named after an op is taken for that op.
  const OpHandle& current = session.experiment().op;
  const std::string stem = lowerCase(shader.stem().string());
  const OpHandle op = current.catalog().find(stem) != nullptr ? current.sibling(stem) : current;
  if (!stampOf(shader)) return session.complain(fmt::format("there is no file {}", path));
  if (!stampOf(description) && !editDescription(parent, description, draftDescription(shader, *op))) return;
  addAsRun(session, {Foreign::Shader{description}}, op->name);
}

void editOwnCode(QWidget* parent, Session& session, size_t run) {
  const Foreign code = *session.experiment().runs.at(run).foreign();
  if (const auto* shader = std::get_if<Foreign::Shader>(&code.code)) {
    try {
      editDescription(parent, shader->path, InputFile(shader->path).rest());
    } catch (const Error& error) {
      session.complain(error.what());
    }
  } else if (const auto command = askForLine(parent, std::get<Foreign::Command>(code.code).line)) {
    session.edit(QObject::tr("command"),
                 [&](Experiment& experiment) { experiment.runs.at(run).subject = Foreign{*command}; });
  }
}

void askForCommand(QWidget* parent, Session& session) {
  if (const auto command = askForLine(parent, "")) addAsRun(session, {*command}, session.experiment().op->name);
}

void startShader(QWidget* parent, Session& session) {
  const QString folder = QFileDialog::getExistingDirectory(parent, QObject::tr("A folder for the shader"));
  if (folder.isEmpty()) return;
  session.edit(QObject::tr("new run"), [&](Experiment& experiment) {
    const Run run = experiment.runs.at(std::min<size_t>(session.focus().run, experiment.runs.size() - 1));
    addOwnCode(experiment, {Foreign::Shader{writeStarter(folder.toStdString(), experiment, run)}});
    experiment.runs[0].arithmetic = run.arithmetic;
  });
  session.lookAtCulprit(0);
}

}  // namespace ulp::ui
