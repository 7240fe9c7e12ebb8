#pragma once

#include <QSlider>

#include "ui/models/session.hpp"
#include "ui/views/controls.hpp"

namespace ulp::ui {

/// The controls for one input: where it comes from, its view, and the edge cases planted in it.
class InputEditor : public QWidget {
  Q_OBJECT

 public:
  InputEditor(Session& session, InputInfo info, bool leading);

 private:
  struct Dial {
    double Generator::* setting;
    QSlider* slider;
    QLineEdit* number;
  };

  void listSources();
  QWidget* makeSchemeRow();
  QWidget* makeDial(const QString& name, double Generator::* setting, int lowest);
  QToolButton* makeEdgeCases();
  void maskSlice();
  void chooseSource(int index);
  void change(const QString& what, const std::function<void(InputSpec&)>& apply);
  void changeGenerator(const QString& what, const std::function<void(Generator&)>& apply);
  [[nodiscard]] Tensor currentTensor() const;
  [[nodiscard]] Tensor valuesToEdit() const;

  static constexpr int64_t mostValuesToEdit = 400;
  void refresh();
  void refreshStatus();

  Session& session_;
  InputInfo info_;
  std::vector<Pattern> patterns_;
  QComboBox* source_;
  QComboBox* scheme_ = nullptr;
  QLineEdit* shape_;
  QLineEdit* seed_;
  QLineEdit* view_;
  QLabel* file_;
  QLabel* layout_;
  QLabel* fault_;
  QToolButton* clear_;
  QWidget* dialRows_;
  QWidget* seedRow_;
  QWidget* details_;
  std::vector<Dial> dials_;
};

}  // namespace ulp::ui
