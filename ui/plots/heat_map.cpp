#include "ui/plots/heat_map.hpp"

#include <QMouseEvent>
#include <QPaintEngine>
#include <QPainter>
#include <QtMath>
#include <cmath>

#include "ui/models/strings.hpp"
#include "ui/plots/figure.hpp"
#include "ui/plots/theme.hpp"

namespace ulp::ui {
namespace {

constexpr double smallestCell = 2;  // in pixels: a lone bad cell must be visible
constexpr int mostDots = 24;

QRectF keptInside(QRectF zoom) {
  zoom.moveTo(std::clamp(zoom.x(), 0.0, 1 - zoom.width()), std::clamp(zoom.y(), 0.0, 1 - zoom.height()));
  return zoom;
}

/// `cells` of the two axes on screen, as a matrix.
Tensor planeOf(const Tensor& tensor, const Focus& focus, const QRect& cells) {
  if (!tensor) return tensor;
  const Layout& layout = tensor.layout();
  const auto stride = [&](int axis) { return axis < 0 ? 0 : layout.strides[axis]; };
  Coordinates corner = clampedTo(focus.element, tensor.shape());
  if (focus.rowAxis >= 0) corner[focus.rowAxis] = cells.top();
  if (focus.columnAxis >= 0) corner[focus.columnAxis] = cells.left();
  return tensor.viewed({{cells.height(), cells.width()},
                        {stride(focus.rowAxis), stride(focus.columnAxis)},
                        layout.offsetOf(ravel(corner, tensor.shape()))});
}

/// 1, 2 or 5 times a power of ten.
int64_t tickStep(double atLeast) {
  for (int64_t decade = 1;; decade *= 10) {
    for (const int64_t step : {decade, 2 * decade, 5 * decade}) {
      if (static_cast<double>(step) >= atLeast) return step;
    }
  }
}

QString tickLabel(int64_t index) {
  if (index >= 1'000'000 && index % 100'000 == 0) return QString("%1M").arg(static_cast<double>(index) / 1e6);
  return index >= 1000 && index % 1000 == 0 ? QString("%1k").arg(index / 1000) : QString::number(index);
}

}  // namespace

HeatMap::HeatMap(Viewpoint& viewpoint, const QString& name) : viewpoint_(viewpoint) {
  setObjectName(name);
  setAccessibleName(name);
  setToolTip(
      tr("Click or use the arrow keys to select. Scroll or + and - to zoom, drag to pan, double-click to see all."));
  setFocusPolicy(Qt::StrongFocus);
  setMinimumSize(150, px(120));
}

void HeatMap::present(Content content) {
  content_ = std::move(content);
  if (content_.mask && (!content_.tensor || content_.mask.shape() != content_.tensor.shape())) content_.mask = {};
  const Focus& focus = viewpoint_.focus();
  const std::optional<Stretch> typed = content_.isResult ? focus.colourRange : std::nullopt;
  const Summary range = typed ? Summary{typed->low, typed->high} : content_.range;
  scale_ = ColourScale(range, focus.usesLogColours(content_.range) && !content_.alwaysLinear, focus.exposure);
  if (content_.isResult && !typed && focus.exposure == 0) scale_.markOutliers();
  setAccessibleDescription(content_.title);
  render();
}

QRectF HeatMap::plotArea() const { return QRectF(rect()).marginsRemoved(QMargins(px(44), px(22), 8, px(62))); }

QSize HeatMap::extents() const {
  const auto extent = [&](int axis) { return axis < 0 ? 1 : static_cast<int>(content_.tensor.shape()[axis]); };
  return {extent(viewpoint_.focus().columnAxis), extent(viewpoint_.focus().rowAxis)};
}

QRectF HeatMap::onScreen(const QRectF& cells) const {
  const QRectF area = plotArea();
  const QRectF& zoom = viewpoint_.focus().zoom;
  return QTransform()
      .translate(area.x(), area.y())
      .scale(area.width() / zoom.width(), area.height() / zoom.height())
      .translate(-zoom.x(), -zoom.y())
      .scale(1.0 / extents().width(), 1.0 / extents().height())
      .mapRect(cells);
}

QPoint HeatMap::centreOf(int64_t row, int64_t column) const {
  return onScreen(QRect(static_cast<int>(column), static_cast<int>(row), 1, 1)).center().toPoint();
}

Coordinates HeatMap::elementAt(QPointF point) const {
  const Focus& focus = viewpoint_.focus();
  const QRectF first = onScreen({0, 0, 1, 1});
  Coordinates element = focus.element;
  if (extents().height() > 1) element[focus.rowAxis] = static_cast<int64_t>((point.y() - first.y()) / first.height());
  if (extents().width() > 1) element[focus.columnAxis] = static_cast<int64_t>((point.x() - first.x()) / first.width());
  return element;
}

void HeatMap::render() {
  update();
  if (!hasCells()) return;
  const Focus& focus = viewpoint_.focus();
  const QRect cells = QTransform::fromScale(extents().width(), extents().height()).mapRect(focus.zoom).toAlignedRect() &
                      QRect({}, extents());
  const auto wanted = std::tuple(planeOf(content_.tensor, focus, cells), planeOf(content_.mask, focus, cells),
                                 plotArea().size(), scale_);
  if (std::exchange(rendered_, wanted) == wanted) return;
  rendering_ = true;
  const auto draw = [this, cells, wanted](const std::stop_token&) {
    const auto& [plane, mask, area, scale] = wanted;
    const QSize most = (area / (plane.size() > 100'000 ? smallestCell : 1)).toSize().expandedTo({1, 1});
    Picture picture{cells, rasterise(plane, mask, most.height(), most.width())};
    const Raster& raster = picture.raster;
    picture.image = QImage(static_cast<int>(raster.columns), static_cast<int>(raster.rows), QImage::Format_RGB32);
    auto* pixels = reinterpret_cast<QRgb*>(picture.image.bits());
    for (size_t cell = 0; cell < raster.values.size(); ++cell) {
      const auto special = specialOf(raster.values[cell], raster.masked[cell] != 0);
      pixels[cell] = special ? specialColour(*special).rgb() : scale.colourOf(raster.values[cell]);
      picture.hasOutliers = picture.hasOutliers || pixels[cell] == scale.outlierColour();
    }
    return [this, picture] {
      picture_ = picture;
      rendering_ = false;
      update();
    };
  };
  job_.startSized(std::get<0>(wanted).size(), draw, [this](const std::exception& error) {
    rendering_ = false;
    rendered_ = {};
    present({.title = content_.title, .absence = qt(messageOf(error))});
  });
}

void HeatMap::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  const QRectF area = plotArea();
  painter.setFont(boldFont());
  painter.setPen(content_.titleColour.isValid() ? content_.titleColour : inkColour());
  painter.drawText(QRectF(8, 0, width() - 16, area.top() - 4), Qt::AlignBottom | Qt::AlignHCenter,
                   painter.fontMetrics().elidedText(content_.title, Qt::ElideRight, width() - 16));
  painter.setFont(smallFont());
  painter.setPen(hasFocus() ? palette().highlight().color() : lineColour());
  painter.drawRect(area.adjusted(-1, -1, 0, 0));
  painter.setPen(faintColour());
  if (!hasCells()) {
    const QString reason = content_.tensor
                               ? tr("No elements: the shape is %1").arg(qt(describe(content_.tensor.shape())))
                               : content_.absence;
    painter.drawText(area.adjusted(8, 8, -8, -8), Qt::AlignCenter | Qt::TextWordWrap, reason);
    return;
  }
  drawAxes(painter);
  drawColourBar(painter);
  painter.setClipRect(area);
  drawCells(painter);
  if (!Figure::holds(*this)) drawSelection(painter);
}

void HeatMap::drawCells(QPainter& painter) const {
  const Raster& raster = picture_.raster;
  if (raster.values.empty()) return;
  const QRectF whole = onScreen(picture_.cells);
  // Viewers of SVG and PDF would blur a small image as they enlarge it.
  const bool vector = painter.paintEngine()->type() != QPaintEngine::Raster;
  painter.drawImage(
      whole, vector ? picture_.image.scaled((whole.size() * 3).toSize().boundedTo({4096, 4096})) : picture_.image);
  const QSizeF size(whole.width() / picture_.image.width(), whole.height() / picture_.image.height());
  const bool upright = size.width() < px(38) && size.height() >= px(60);  // the cells of a short vector
  const QSizeF room = upright ? size.transposed() : size;
  const bool printed = room.width() >= 38 && room.height() >= px(15);
  const bool marked = size.width() >= 7 && size.height() >= 7;
  const auto isAlarming = [](double value) { return !(value < infinity); };
  const bool dotted = !marked && std::ranges::count_if(raster.values, isAlarming) <= mostDots;
  painter.setFont(numberFont());
  painter.setRenderHint(QPainter::Antialiasing);
  for (int index = 0; (marked || dotted) && index < std::ssize(raster.values); ++index) {
    const double value = raster.values[index];
    if (dotted && !isAlarming(value)) continue;
    const QPoint place(index % picture_.image.width(), index / picture_.image.width());
    const QRectF cell(whole.topLeft() + QPointF(place.x() * size.width(), place.y() * size.height()), size);
    const auto special = specialOf(value, raster.masked[index] != 0);
    if (dotted) {
      painter.setPen(QPen(Qt::white, 1));
      painter.setBrush(specialColour(*special));
      painter.drawEllipse(cell.center(), 4, 4);
    } else if (printed && special != Special::Masked) {
      QString text = qt(shortestDecimal(content_.tensor.dtype(), value));
      const auto fits = [&] { return painter.fontMetrics().horizontalAdvance(text) <= room.width() - 3; };
      for (int digits = 6; digits > 0 && !fits(); --digits) text = QString::number(value, 'g', digits);
      painter.setPen(qGray(picture_.image.pixel(place)) > 125 ? Qt::black : Qt::white);
      painter.save();
      painter.translate((cell & plotArea()).center());
      painter.rotate(upright ? -90 : 0);
      painter.drawText(QRectF(QPointF(-room.width(), -room.height()) / 2, room), Qt::AlignCenter, text);
      painter.restore();
    } else if (special) {
      drawMark(painter, *special, cell);
    }
  }
}

void HeatMap::drawSelection(QPainter& painter) const {
  const Focus& focus = viewpoint_.focus();
  const Coordinates at = clampedTo(focus.element, content_.tensor.shape());
  const auto along = [&](int axis) { return axis < 0 ? 0.0 : static_cast<double>(at[axis]); };
  const QRectF cell = onScreen({along(focus.columnAxis), along(focus.rowAxis), 1, 1});
  QRectF frame({}, cell.size().expandedTo({13, 13}));
  frame.moveCenter(cell.center());
  painter.setBrush(Qt::NoBrush);
  for (const QPen& pen : {QPen(Qt::black, 3), QPen(Qt::white, 1.2)}) {
    painter.setPen(pen);
    painter.drawRect(frame);
  }
}

void HeatMap::drawAxes(QPainter& painter) const {
  const Focus& focus = viewpoint_.focus();
  const QRectF area = plotArea();
  const QRectF first = onScreen({0, 0, 1, 1});
  const int line = px(14);
  const auto nameOfAxis = [&](int axis) { return content_.axisNames.value(axis, tr("axis %1").arg(axis)); };
  const auto forEachTick = [&](int axis, double start, double pitch, double from, double to, int gap, auto draw) {
    const int64_t step = tickStep(px(gap) / pitch);
    const int64_t origin = content_.origin.empty() ? 0 : content_.origin[axis];
    for (auto index = (origin + static_cast<int64_t>((from - start) / pitch)) / step * step;; index += step) {
      const double place = start + (static_cast<double>(index - origin) + 0.5) * pitch;
      if (place > to) return;
      if (place >= from) draw(place, tickLabel(index));
    }
  };
  if (focus.columnAxis >= 0) {
    const bool wide = extents().width() > 9999 || (!content_.origin.empty() && content_.origin.back() > 9000);
    forEachTick(focus.columnAxis, first.x(), first.width(), area.left(), area.right(), wide ? 56 : 30,
                [&](double x, const QString& label) {
                  painter.drawLine(QLineF(x, area.bottom(), x, area.bottom() + 3));
                  painter.drawText(QRectF(std::min<double>(x, width() - px(15)) - 40, area.bottom() + 3, 80, line),
                                   Qt::AlignCenter, label);
                });
    painter.drawText(QRectF(area.left(), area.bottom() + line + 2, area.width(), line), Qt::AlignCenter,
                     nameOfAxis(focus.columnAxis));
  }
  if (focus.rowAxis < 0) return;
  forEachTick(
      focus.rowAxis, first.y(), first.height(), area.top(), area.bottom(), 22, [&](double y, const QString& label) {
        painter.drawLine(QLineF(area.left() - 4, y, area.left() - 1, y));
        painter.drawText(QRectF(0, y - line / 2.0, area.left() - 6, line), Qt::AlignRight | Qt::AlignVCenter, label);
      });
  painter.save();
  painter.rotate(-90);
  painter.drawText(QRectF(-area.bottom(), 0, area.height(), line), Qt::AlignCenter, nameOfAxis(focus.rowAxis));
  painter.restore();
}

void HeatMap::drawColourBar(QPainter& painter) const {
  const QRectF bar(plotArea().left(), height() - px(27), plotArea().width(), px(7));
  if (picture_.hasOutliers) {
    painter.fillRect(QRectF(px(6), bar.top(), bar.left() - px(14), bar.height()), QColor(scale_.outlierColour()));
    painter.drawText(QRectF(0, bar.bottom() + 2, bar.left() - 2, px(14)), Qt::AlignHCenter, tr("outside"));
  }
  QLinearGradient gradient(bar.topLeft(), bar.topRight());
  for (int stop = 0; stop <= 8; ++stop) gradient.setColorAt(stop / 8.0, scale_.colourAt(stop / 8.0));
  painter.fillRect(bar, gradient);
  for (const auto& [fraction, side] : {std::pair(0.0, Qt::AlignLeft), {0.5, Qt::AlignHCenter}, {1.0, Qt::AlignRight}}) {
    const bool close = QString::number(scale_.valueAt(0), 'g', 2) == QString::number(scale_.valueAt(1), 'g', 2);
    if (fraction == 0.5 && (close || bar.width() < px(140))) continue;
    const double more = close && !picture_.hasOutliers ? px(30) : 0;  // for their many digits
    painter.drawText(QRectF(bar.left() - more, bar.bottom() + 2, bar.width() + more, px(14)), side,
                     QString::number(scale_.valueAt(fraction), 'g', (fraction == 0.5 ? 2 : 3) + (close ? 4 : 0)));
  }
}

void HeatMap::resizeEvent(QResizeEvent* /*event*/) { render(); }

void HeatMap::mousePressEvent(QMouseEvent* event) {
  grip_ = event->position();
  if (!hasCells() || !plotArea().contains(grip_)) return;
  viewpoint_.look([&](Focus& focus) { focus.element = elementAt(grip_); });
  if (painting_) emit painted(viewpoint_.focus().element, true);
}

void HeatMap::mouseMoveEvent(QMouseEvent* event) {
  if (!hasCells()) return;
  if (painting_) {
    // A quick drag skips pixels, and the cells between must be painted too.
    const QLineF stroke(std::exchange(grip_, event->position()), event->position());
    Coordinates last;
    for (int step = 1, steps = qCeil(2 * stroke.length()); step <= steps; ++step) {
      const Coordinates cell =
          clampedTo(elementAt(stroke.pointAt(static_cast<double>(step) / steps)), content_.tensor.shape());
      if (std::exchange(last, cell) != cell) emit painted(cell, false);
    }
    return;
  }
  const QPointF moved = std::exchange(grip_, event->position()) - event->position();
  viewpoint_.look([&](Focus& focus) {
    focus.zoom = keptInside(focus.zoom.translated(moved.x() / plotArea().width() * focus.zoom.width(),
                                                  moved.y() / plotArea().height() * focus.zoom.height()));
  });
}

void HeatMap::mouseDoubleClickEvent(QMouseEvent* event) {
  if (painting_) return mousePressEvent(event);
  viewpoint_.look([](Focus& focus) { focus.zoom = Focus().zoom; });
}

void HeatMap::zoomBy(double factor, QPointF about) {
  if (!hasCells()) return;
  const QPointF share((about.x() - plotArea().x()) / plotArea().width(),
                      (about.y() - plotArea().y()) / plotArea().height());
  viewpoint_.look([&](Focus& focus) {
    // Each axis stops where its cells have room for their numbers.
    const QRectF old = focus.zoom;
    const double width =
        std::min(std::max(old.width() / factor, std::max(plotArea().width() / px(60), 1.0) / extents().width()), 1.0);
    const double height = std::min(
        std::max(old.height() / factor, std::max(plotArea().height() / px(24), 1.0) / extents().height()), 1.0);
    focus.zoom = keptInside(
        {old.x() + share.x() * (old.width() - width), old.y() + share.y() * (old.height() - height), width, height});
  });
}

void HeatMap::wheelEvent(QWheelEvent* event) {
  zoomBy(std::pow(1.4, event->angleDelta().y() / 120.0), event->position());
}

void HeatMap::keyPressEvent(QKeyEvent* event) {
  if (!hasCells()) return QWidget::keyPressEvent(event);
  const Focus before = viewpoint_.focus();
  const auto along = [](const Focus& focus, int axis) { return axis < 0 ? 0 : focus.element[axis]; };
  const auto step = [&](int axis, int distance) {
    viewpoint_.look([&](Focus& focus) {
      if (axis >= 0) focus.element[axis] += distance;
      if (plotArea().contains(centreOf(along(focus, focus.rowAxis), along(focus, focus.columnAxis)))) return;
      const QPointF cell(static_cast<double>(along(focus, focus.columnAxis)) / extents().width(),
                         static_cast<double>(along(focus, focus.rowAxis)) / extents().height());
      focus.zoom = keptInside(focus.zoom.translated(cell - focus.zoom.center()));
    });
  };
  const QPointF selected = centreOf(along(before, before.rowAxis), along(before, before.columnAxis));
  switch (event->key()) {
    case Qt::Key_Left: return step(before.columnAxis, -1);
    case Qt::Key_Right: return step(before.columnAxis, 1);
    case Qt::Key_Up: return step(before.rowAxis, -1);
    case Qt::Key_Down: return step(before.rowAxis, 1);
    case Qt::Key_Plus:
    case Qt::Key_Equal: return zoomBy(2, selected);
    case Qt::Key_Minus: return zoomBy(0.5, selected);
    default: QWidget::keyPressEvent(event);
  }
}

}  // namespace ulp::ui
