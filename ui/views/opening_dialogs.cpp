#include "ui/views/opening_dialogs.hpp"

#include <QCompleter>
#include <QFileDialog>
#include <QFormLayout>
#include <QInputDialog>

#include "engine/io/tensor_file.hpp"
#include "ui/views/controls.hpp"
#include "ui/views/value_dialogs.hpp"

namespace ulp::ui {
namespace {

/// Adds the dtype and shape to the name of a raw file. False if the user cancels.
bool describeRaw(QWidget* parent, std::string& file) {
  const auto found = findFile(file);
  if (!found || !found->second.empty() || !isRawFile(file)) return true;
  bool accepted = false;
  const QString name = qt(std::filesystem::path(file).filename().string()).toHtmlEscaped();
  const QString part =
      QInputDialog::getText(parent, QObject::tr("Raw bytes"),
                            QObject::tr("<p>%1 holds %2. Its dtype and shape, as in f16[64, 256]:")
                                .arg(name, qt(counted(static_cast<int64_t>(std::filesystem::file_size(file)), "byte"))),
                            QLineEdit::Normal, "f32[]", &accepted);
  file += ":" + part.toStdString();
  return accepted;
}

/// One list of all the tensors for each place.
void addPlaces(QFormLayout* form, Opening& opening) {
  QStringList labels(QObject::tr("leave as it is"));
  for (const Opening::Source& source : opening.sources) labels << qt(source.label);
  for (Opening::Place& place : opening.places) {
    QComboBox* box =
        choice("tensor for " + qt(place.name), QObject::tr("Choose, or type a part of its name"), labels,
               [&place](int item) { place.source = item == 0 ? std::nullopt : std::optional<size_t>(item - 1); });
    box->setCurrentIndex(place.source ? static_cast<int>(*place.source) + 1 : 0);
    if (labels.size() > box->maxVisibleItems()) {
      box->setEditable(true);
      box->setInsertPolicy(QComboBox::NoInsert);
      box->completer()->setFilterMode(Qt::MatchContains);
      box->completer()->setCompletionMode(QCompleter::PopupCompletion);
    }
    form->addRow(place.isOutput ? QObject::tr("your output %1").arg(qt(place.name))
                                : QObject::tr("input %1").arg(qt(place.name)),
                 box);
  }
}

/// False if the user cancels.
bool askForPlaces(QWidget* parent, Opening& opening) {
  auto* body = new QWidget;
  auto* form = new QFormLayout(body);
  const std::vector<std::string> ops = opening.op.catalog().names();
  QComboBox* op = choice("op for tensors", QObject::tr("What the tensors are for"), listOf(ops), [&](int item) {
    while (form->rowCount() > 1) form->removeRow(1);
    placeSources(opening, opening.op.sibling(ops.at(item)));
    addPlaces(form, opening);
  });
  op->setCurrentText(qt(opening.op->name));
  op->setEnabled(opening.places.size() > 1);
  form->addRow(QObject::tr("op"), op);
  addPlaces(form, opening);
  QDialog dialog(parent);
  QObject::connect(furnishDialog(dialog, QObject::tr("Which tensor goes where"), body), &QDialogButtonBox::accepted,
                   &dialog, &QDialog::accept);
  dialog.resize(520, 0);
  return dialog.exec() == QDialog::Accepted;
}

bool completeOpening(QWidget* parent, Session& session, const std::string& entry,
                     const std::function<std::optional<Opening>()>& plan) {
  std::optional<Opening> opening;
  try {
    opening = plan();
  } catch (const std::exception& error) {
    session.complain(messageOf(error), entry);
  }
  if (!opening || (!opening->certain && !askForPlaces(parent, *opening))) return false;
  const Experiment before = session.experiment();
  session.edit(QObject::tr("opening"), [&](Experiment& experiment) { applyOpening(experiment, *opening); }, entry);
  if (session.experiment() == before) return false;
  const auto& runs = session.experiment().runs;
  const bool bringsOutput =
      std::ranges::any_of(opening->places, [](const Opening::Place& place) { return place.isOutput && place.source; });
  session.lookAtCulprit(bringsOutput ? static_cast<int>(std::ranges::find_if(runs, &Run::recorded) - runs.begin())
                                     : session.focus().run);
  return bringsOutput;
}

}  // namespace

std::vector<std::string> askForFiles(QWidget* parent) {
  std::vector<std::string> paths;
  const QString filters = QObject::tr(
      "Tensors, experiments and shaders (*.npy *.npz *.safetensors *.gguf *.csv *.tsv *.txt *.json *.pb *.bin *.raw "
      "*.ulpscope *.comp *.spv *.toml);;All files (*)");
  for (const QString& path : QFileDialog::getOpenFileNames(parent, QObject::tr("Open"), {}, filters))
    paths.push_back(path.toStdString());
  return paths;
}

bool openTensors(QWidget* parent, Session& session, std::vector<std::string> files) {
  return completeOpening(parent, session, "", [&]() -> std::optional<Opening> {
    if (files.empty() || !std::ranges::all_of(files, [&](std::string& file) { return describeRaw(parent, file); }))
      return std::nullopt;
    return planOpening(session.experiment(), files);
  });
}

void openInto(QWidget* parent, Session& session, const Opening::Place& place) {
  std::vector<std::string> files = askForFiles(parent);
  completeOpening(parent, session, place.name, [&]() -> std::optional<Opening> {
    if (files.empty() || !describeRaw(parent, files[0])) return std::nullopt;
    return planOpening(session.experiment(), files[0], place);
  });
}

}  // namespace ulp::ui
