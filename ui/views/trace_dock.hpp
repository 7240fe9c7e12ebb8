#pragma once

#include <QDockWidget>

#include "engine/trace/trace.hpp"
#include "ui/models/task.hpp"

class QLabel;
class QTableWidget;

namespace ulp::ui {

class Document;
class Timeline;

/// A model's trace, or a file of many tensors, above the experiment that one of its nodes becomes.
class TraceDock : public QDockWidget {
  Q_OBJECT

 public:
  TraceDock(Session& session, Document& document);

  void open(const std::string& path);
  /// Makes its views anew, as another type size needs.
  void furnish();

 signals:
  /// A node has become the experiment.
  void loaded(bool showsGradient);

 private:
  QTableWidget* makeTable();
  void choose(size_t node);
  void describe();

  Session& session_;
  Document& document_;
  std::string path_;
  std::shared_ptr<const Trace> trace_;
  std::optional<size_t> chosen_;
  Timeline* timeline_ = nullptr;
  QTableWidget* table_ = nullptr;
  QLabel* words_ = nullptr;
  Task task_;
};

}  // namespace ulp::ui
