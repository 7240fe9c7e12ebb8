#include "ui/views/pictures_view.hpp"

#include <QBoxLayout>

#include "ui/plots/theme.hpp"

namespace ulp::ui {

PicturesView::PicturesView(Session& session) : LiveView(session) { (new QHBoxLayout(this))->setContentsMargins({}); }

void PicturesView::look(const std::function<void(Focus&)>& change) {
  change(own_);
  presentMaps();
  session().look([&](Focus& focus) {
    if (focus.element.size() > 1) focus.element.end()[-2] = pictures_.at(0).origin[0] + own_.element[0];
  });
}

void PicturesView::present(const Snapshot& snapshot, const Focus& focus) {
  if (!hasStepPictures(snapshot.runs[focus.run].result)) return job_.cancel();
  job_.start(
      [=, this, shown = session().snapshot()](const std::stop_token& stop) {
        return [=, this, pictures = stepPicturesOf(shown->runs[focus.run].result, focus.element, stop)] {
          pictures_ = pictures;
          own_.run = focus.run;
          own_.exposure = focus.exposure;
          own_.logColours = focus.logColours.value_or(false);
          if (focus.element.size() > 1 && !pictures.empty())
            own_.element[0] = focus.element.end()[-2] - pictures[0].origin[0];
          presentMaps();
        };
      },
      complaint());
}

void PicturesView::presentMaps() {
  while (maps_.size() < pictures_.size())
    layout()->addWidget(maps_.emplace_back(new HeatMap(*this, QString("picture %1").arg(maps_.size() + 1))));
  for (size_t index = 0; index < maps_.size(); ++index) {
    maps_[index]->setVisible(index < pictures_.size());
    if (index >= pictures_.size()) continue;
    const StepPicture& picture = pictures_[index];
    own_.element = clampedTo(own_.element, picture.values.shape());
    maps_[index]->present({.title = (picture.isOwn ? runLetter(own_.run) + ":" : tr("true")) + " " + qt(picture.title),
                           .titleColour = picture.isOwn ? runColour(own_.run) : QColor(),
                           .tensor = picture.values,
                           .mask = picture.mask,
                           .range = summarise(picture.values),
                           .axisNames = {tr("query"), tr("key")},
                           .origin = picture.origin});
  }
}

}  // namespace ulp::ui
