#include "ui/views/hunt_tab.hpp"

#include <QHeaderView>
#include <QTableWidget>
#include <mutex>

#include "ui/plots/figure.hpp"
#include "ui/plots/theme.hpp"

namespace ulp::ui {
namespace {

constexpr std::array durations{3, 10, 60};
constexpr int newsMs = 100;

}  // namespace

/// The hunt so far, on its way from the worker to the window.
struct HuntTab::News {
  std::mutex mutex;
  Hunt hunt;
};

HuntTab::HuntTab(Session& session)
    : LiveView(session),
      count_(named(faintLabel(), "hunt count")),
      map_(new HuntMap),
      finding_(wrappedLabel("hunt finding")),
      failures_(readOnlyTable("failures")) {
  const auto again = [this](int /*item*/) { refresh(); };
  reach_ = choice("hunt range", tr("The values that a model meets, or all that the dtype holds"),
                  listOf(reachNames.words), again);
  seconds_ = choice("hunt time", tr("How long to search"), {}, again);
  for (const int seconds : durations) seconds_->addItem(tr("%1 s").arg(seconds));
  for (QComboBox* box : {reach_, seconds_}) box->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  failures_->setFont(plainFont());
  failures_->setColumnCount(2);
  failures_->setHorizontalHeaderLabels({tr("failure"), tr("smallest shape")});
  failures_->horizontalHeader()->setSectionResizeMode(1, QHeaderView::ResizeToContents);
  failures_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  failures_->setToolTip(tr("Click a failure to load it"));
  failures_->viewport()->setCursor(Qt::PointingHandCursor);
  failures_->hide();
  auto* layout = new QVBoxLayout(this);
  layout->addWidget(Figure::asHint(row({{plainLabel(tr("Try")), 0},
                                        {reach_, 0},
                                        {plainLabel(tr("values for")), 0},
                                        {seconds_, 0},
                                        {new QWidget, 1},
                                        {count_, 0}})));
  layout->addWidget(map_, 1);
  layout->addWidget(failures_);
  layout->addWidget(finding_);
  const auto load = [this](int line) {
    this->session().edit(tr("failure"),
                         [&](Experiment& experiment) { experiment = onInputsOf(hunt_.failures.at(line), experiment); });
    const std::vector<Run>& runs = this->session().experiment().runs;
    this->session().lookAtCulprit(
        static_cast<int>(std::ranges::find(runs, request_.experiment.runs.at(0)) - runs.begin()));
    emit loaded();
  };
  connect(failures_, &QTableWidget::cellClicked, this, load);
  connect(failures_, &QTableWidget::cellActivated, this, load);
  clock_.setInterval(newsMs);
  connect(&clock_, &QTimer::timeout, this, [this] {
    const std::scoped_lock lock(news_->mutex);
    presentHunt(news_->hunt);
  });
}

void HuntTab::present(const Snapshot& snapshot, const Focus& focus) {
  const RunResult& result = snapshot.runs[focus.run].result;
  Request wanted{{.op = snapshot.experiment.op, .parameters = snapshot.experiment.parameters, .runs = {result.run}},
                 static_cast<Reach>(reach_->currentIndex()),
                 result.hasGradients(),
                 durations.at(seconds_->currentIndex())};
  wanted.experiment.runs[0].arithmetic.storage = result.arithmetic.storage;
  Figure::setCaption(
      *this, tr("%1 by %2: where it holds").arg(qt(snapshot.experiment.op->name), qt(snapshot.describeRun(focus.run))));
  if (std::exchange(request_, wanted) != wanted) start();
}

void HuntTab::start() {
  presentHunt({});
  news_ = std::make_shared<News>();
  clock_.start();
  task_.start(
      [this, request = request_, news = news_](const std::stop_token& stop, const Progress& progress) {
        const auto watch = [&](const Hunt& sofar) {
          progress(sofar.seconds / request.seconds);
          const std::scoped_lock lock(news->mutex);
          news->hunt = sofar;
        };
        const HuntOptions options{.reach = request.reach,
                                  .seconds = static_cast<double>(request.seconds),
                                  .gradients = request.gradients,
                                  .goesOn = true};
        return [this, whole = hunt(request.experiment, options, stop, watch)] {
          clock_.stop();
          presentHunt(whole);
        };
      },
      [this](const std::exception& error) {
        clock_.stop();
        request_.seconds = 0;  // so that the next look starts it again
        finding_->setText(qt(messageOf(error)));
      });
}

void HuntTab::presentHunt(const Hunt& hunt) {
  hunt_ = hunt;
  map_->present(hunt.map);
  count_->setText(qt(counted(hunt.cases, "case")));
  failures_->setRowCount(static_cast<int>(hunt.failures.size()));
  for (int line = 0; line < failures_->rowCount(); ++line) {
    const Hunt::Failure& failure = hunt.failures[line];
    setCells(failures_, line, {qt(failure.headline), qt(describe(failure.result.setting->problem.first().shape()))});
  }
  failures_->setFixedHeight(px(20) * failures_->rowCount() + failures_->horizontalHeader()->sizeHint().height() + 4);
  failures_->setVisible(!hunt.failures.empty());
  finding_->setText(hunt.failures.empty() ? qt(hunt.explanation) : qt(hunt.failures[0].result.explanation).remove('`'));
}

}  // namespace ulp::ui
