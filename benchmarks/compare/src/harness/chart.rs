//! Our lead over the best peer in each case, beside its must and its aim, as an SVG chart.

use svg::node::element::{Circle, Line, Rectangle, Style, Text};
use svg::{Document, Node};

use super::{Case, Flavour, Outcome, Role, markdown};

const MARGIN: f64 = 16.0;
const LABELS: f64 = 180.0;
const PLOT: f64 = 230.0;
/// A plot, and the figures to its right.
const PANEL: f64 = PLOT + 180.0;
const TOP: f64 = 108.0;
const LINE: f64 = 20.0;
/// The axis is logarithmic. A lead beyond it is drawn at its end.
const TICKS: [f64; 6] = [0.5, 1.0, 2.0, 4.0, 8.0, 16.0];

pub fn shows(case: &Case) -> bool {
    case.row.bar.leads().is_some()
}

/// Draws a line for each row and size, and a panel for each runtime.
pub fn render(outcomes: &[Outcome]) -> String {
    let outcomes: Vec<_> = outcomes.iter().filter(|each| shows(each.case)).collect();
    let lines: Vec<_> = outcomes
        .chunk_by(|a, b| (a.case.row.name, a.case.size) == (b.case.row.name, b.case.size))
        .collect();
    let flavours: Vec<_> = lines[0].iter().map(|each| each.case.flavour).collect();
    let width = LABELS + PANEL * flavours.len() as f64;
    let bottom = TOP + LINE * lines.len() as f64;
    let left = |panel: usize| LABELS + PANEL * panel as f64;
    let middle = |line: usize| TOP + LINE * (line as f64 + 0.5);

    let mut chart = Chart::new(width, bottom + MARGIN);
    chart.heading();
    let (mut row, mut is_banded) = ("", false);
    for (index, line) in lines.iter().enumerate() {
        let (case, y) = (line[0].case, middle(index));
        let is_first = std::mem::replace(&mut row, case.row.name) != row;
        is_banded ^= is_first;
        if is_banded {
            chart.stripe("band", y - LINE / 2.0, LINE);
        }
        if is_first {
            chart.text("strong", MARGIN, y, row);
        }
        chart.text("faint end", LABELS - 14.0, y, &markdown::count(case.size));
    }
    for (panel, &flavour) in flavours.iter().enumerate() {
        chart.axis(left(panel), bottom, flavour);
    }
    for (index, line) in lines.iter().enumerate() {
        for (panel, outcome) in line.iter().enumerate() {
            chart.outcome(left(panel), middle(index), outcome);
        }
    }
    format!("{}\n", chart.0)
}

/// Where `lead` falls in the plot that begins at `left`.
fn place(left: f64, lead: f64) -> f64 {
    let [low, .., high] = TICKS;
    (left + PLOT * (lead.clamp(low, high) / low).log(high / low)).round()
}

struct Chart(Document);

impl Chart {
    fn new(width: f64, height: f64) -> Self {
        let document = Document::new()
            .set("width", width)
            .set("viewBox", (0, 0, width, height));
        let mut chart = Self(document.add(Style::new(include_str!("chart.css"))));
        chart.stripe("paper", 0.0, height);
        chart
    }

    fn heading(&mut self) {
        self.text(
            "title",
            MARGIN,
            22.0,
            "The best peer's cost ÷ ours: further right is better",
        );
        let y = 48.0;
        for (x, class, label) in [
            (22.0, "met", "controls, with its range"),
            (190.0, "missed", "short of the must"),
            (322.0, "bare", "bare tokio"),
        ] {
            self.dot(class, x, y);
            self.text("", x + 10.0, y, label);
        }
        for (x, class) in [(412.0, "must"), (472.0, "aim")] {
            self.tick(class, x, y);
            self.text("", x + 8.0, y, class);
        }
    }

    fn axis(&mut self, left: f64, bottom: f64, flavour: Flavour) {
        self.text(
            "strong middle",
            left + PLOT / 2.0,
            TOP - 30.0,
            flavour.name(),
        );
        for tick in TICKS {
            let x = place(left, tick);
            self.line(
                if tick == 1.0 { "par" } else { "rule" },
                [x, TOP],
                [x, bottom],
            );
            self.text("faint middle", x, TOP - 11.0, &format!("{tick}×"));
        }
    }

    fn outcome(&mut self, left: f64, y: f64, outcome: &Outcome) {
        let Some([must, aim]) = outcome.case.row.bar.leads() else {
            return;
        };
        self.tick("must", place(left, must), y);
        self.tick("aim", place(left, aim), y);
        if let Some(bare) = outcome.ratio(Role::Peer, Role::Bare) {
            self.dot("bare", place(left, bare.median), y);
        }
        let figures = left + PLOT + 60.0;
        let Some((lead, peer)) = outcome
            .ratio(Role::Peer, Role::Ours)
            .zip(outcome.best(Role::Peer))
        else {
            return self.text("faint", figures + 6.0, y, "no comparison");
        };
        let verdict = outcome.cost(Role::Ours).and_then(|ours| {
            let (peer, bare) = (outcome.cost(Role::Peer), outcome.cost(Role::Bare));
            outcome.case.row.bar.judge(ours, peer, bare)
        });
        let is_met = verdict.is_some_and(|verdict| verdict.met);
        let class = if is_met { "met" } else { "missed" };
        self.line(
            class,
            [place(left, lead.low), y],
            [place(left, lead.high), y],
        );
        self.dot(class, place(left, lead.median), y);
        self.text(
            "end",
            figures,
            y,
            &format!("{}×", markdown::ratio(lead.median)),
        );
        self.text("faint", figures + 6.0, y, peer.entrant.name);
    }

    fn stripe(&mut self, class: &str, y: f64, height: f64) {
        self.add(
            class,
            Rectangle::new()
                .set("y", y)
                .set("width", "100%")
                .set("height", height),
        );
    }

    fn text(&mut self, class: &str, x: f64, y: f64, text: &str) {
        self.add(class, Text::new(text).set("x", x).set("y", y));
    }

    fn dot(&mut self, class: &str, x: f64, y: f64) {
        self.add(class, Circle::new().set("cx", x).set("cy", y).set("r", 4));
    }

    fn tick(&mut self, class: &str, x: f64, y: f64) {
        self.line(class, [x, y - 7.0], [x, y + 7.0]);
    }

    fn line(&mut self, class: &str, [x1, y1]: [f64; 2], [x2, y2]: [f64; 2]) {
        self.add(
            class,
            Line::new()
                .set("x1", x1)
                .set("y1", y1)
                .set("x2", x2)
                .set("y2", y2),
        );
    }

    fn add(&mut self, class: &str, mut node: impl Node) {
        node.assign("class", class);
        self.0.append(node);
    }
}
