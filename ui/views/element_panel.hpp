#pragma once

#include "ui/plots/float_view.hpp"
#include "ui/views/controls.hpp"
#include "ui/views/live_text.hpp"
#include "ui/views/live_view.hpp"

namespace ulp::ui {

/// The selected element in the input, the reference and every run, and the chosen run's value down to its bits.
class ElementPanel : public LiveView {
  Q_OBJECT

 public:
  explicit ElementPanel(Session& session);

 protected:
  void present(const Snapshot& snapshot, const Focus& focus) override;

 private:
  void findSensitivity(const Snapshot& snapshot, const Focus& focus);
  void presentValues(const Snapshot& snapshot, const Focus& focus, size_t output, const Reference::Element& truth);

  QLabel* title_;
  LiveText* table_;
  LiveText* sensitivity_;
  QLabel* exactTitle_;
  LiveText* exact_;
  LiveText* reading_;
  FloatView* float_;
  QWidget* anatomy_;
  struct Unrounded;
  std::shared_ptr<Unrounded> unrounded_;
  LatestJob job_;
  LatestJob sensitivityJob_;
};

}  // namespace ulp::ui
