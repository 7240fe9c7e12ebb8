#include "ui/plots/figure.hpp"

#include <QApplication>
#include <QBuffer>
#include <QPdfWriter>
#include <QSvgGenerator>

#include "engine/tensor/file.hpp"
#include "ui/plots/figure_numbers.hpp"
#include "ui/plots/figure_page.hpp"

namespace ulp::ui {
namespace {

constexpr double longestSide = 2560;  // in pixels, of a picture of a page

std::optional<QString> ownCaptionOf(const QWidget& view) {
  for (const QWidget* part : view.window()->findChildren<QWidget*>()) {
    const bool isRelated = part == &view || part->isAncestorOf(&view) || view.isAncestorOf(part);
    if (isRelated && part->isVisible() && part->property("caption").isValid())
      return part->property("caption").toString();
  }
  return std::nullopt;
}

QImage imageOf(const FigurePage& page, const FigureStyle& style) {
  const double ratio = style.page == FigureStyle::Page::Screen ? 2 : longestSide / page.size().width();
  QImage picture((page.size() * ratio).toSize(), QImage::Format_RGB32);
  picture.setDevicePixelRatio(ratio);
  picture.fill(QApplication::palette().base().color());
  page.paint(picture, 1);
  return picture;
}

}  // namespace

double FigureStyle::pointsOrUsual() const {
  return points.value_or(std::array{QApplication::font().pointSizeF(), 15.0, 7.0, 8.0}.at(static_cast<size_t>(page)));
}

Figure::Figure(QWidget& view, std::shared_ptr<const Snapshot> snapshot, int run)
    : view_(view), snapshot_(std::move(snapshot)) {
  if (!snapshot_) return;
  const RunResult& result = snapshot_->runs[run].result;
  const std::string verdict =
      result.ran() ? fmt::format("{}. {}", verdictNames[result.verdict], result.explanation) : result.failure;
  caption_ = ownCaptionOf(view).value_or(
      QString("%1, run %2: %3").arg(qt(snapshot_->experiment.op->name), runLetter(run), qt(verdict)).remove('`'));
}

QWidget* Figure::asHint(QWidget* widget) {
  widget->setProperty("hint", true);
  return widget;
}

QWidget* Figure::asLegend(QWidget* widget) {
  widget->setProperty("legend", true);
  return widget;
}

void Figure::setCaption(QWidget& view, const QString& caption) { view.setProperty("caption", caption); }

QImage Figure::image(const FigureStyle& style) const {
  return imageOf({view_, snapshot_.get(), style.title.value_or(caption_), style}, style);
}

void Figure::save(const std::string& path, const FigureStyle& style) const {
  const std::string extension = lowerCase(std::filesystem::path(path).extension().string());
  if (extension == ".csv") return writeNumbers(path, view_, snapshot_.get());
  const FigurePage page(view_, snapshot_.get(), style.title.value_or(caption_), style);
  const int resolution = view_.logicalDpiX();
  QBuffer bytes;
  bytes.open(QIODevice::WriteOnly);
  if (extension == ".png") {
    imageOf(page, style).save(&bytes, "PNG");
  } else if (extension == ".svg") {
    QSvgGenerator svg;
    svg.setOutputDevice(&bytes);
    svg.setResolution(resolution);
    svg.setSize((page.inches() * resolution).toSize());
    svg.setViewBox(QRectF({}, page.size()));
    svg.setTitle("Ulpscope");
    page.paint(svg, 1);
  } else if (extension == ".pdf") {
    QPdfWriter pdf(&bytes);
    pdf.setResolution(resolution);
    pdf.setPageSize(QPageSize(page.inches(), QPageSize::Inch, {}, QPageSize::ExactMatch));
    pdf.setPageMargins({});
    pdf.setCreator("Ulpscope");
    page.paint(pdf, page.inches().width() * resolution / page.size().width());
  } else {
    throw Error("cannot write {}: end the name in .png, .svg, .pdf or .csv", path);
  }
  writeFile(path, {bytes.data().constData(), static_cast<size_t>(bytes.size())});
}

}  // namespace ulp::ui
