//! Latency histograms, in nanoseconds, and their form on disk.

use base64::{Engine, engine::general_purpose::STANDARD};
use hdrhistogram::serialization::{Deserializer, Serializer, V2DeflateSerializer};
use serde::{Deserialize, Serialize};

pub type Histogram = hdrhistogram::Histogram<u64>;

/// Longer latencies, above 73 minutes, are counted as this.
pub const MAX_LATENCY_NS: u64 = (1 << 42) - 1;

/// An empty histogram that resolves better than 1%.
pub fn new_histogram() -> Histogram {
    Histogram::new_with_bounds(1, MAX_LATENCY_NS, 2).expect("the bounds are valid")
}

/// The latency at `quantile` in microseconds, if at least one sample is expected beyond it.
pub fn percentile_us(histogram: &Histogram, quantile: f64) -> Option<f64> {
    let beyond = histogram.len() as f64 * (1.0 - quantile);
    (beyond > 0.999_999)
        .then(|| histogram.median_equivalent(histogram.value_at_quantile(quantile)) as f64 / 1e3)
}

/// HdrHistogram's compressed V2 encoding, in base64.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PackedHistogram(String);

impl PackedHistogram {
    pub fn pack(histogram: &Histogram) -> Self {
        let mut bytes = Vec::new();
        V2DeflateSerializer::new().serialize(histogram, &mut bytes).expect("a Vec takes any write");
        Self(STANDARD.encode(bytes))
    }

    /// `None` if the text is damaged.
    pub fn unpack(&self) -> Option<Histogram> {
        Deserializer::new().deserialize(&mut STANDARD.decode(&self.0).ok()?.as_slice()).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_needs_a_sample_beyond_it() {
        let mut histogram = new_histogram();
        assert_eq!(percentile_us(&histogram, 0.5), None);
        histogram.record_n(5_000_000, 99).unwrap();
        assert_eq!(percentile_us(&histogram, 0.99), None);
        histogram.record(5_000_000).unwrap();
        let unpacked = PackedHistogram::pack(&histogram).unpack().unwrap();
        assert!((percentile_us(&unpacked, 0.99).unwrap() - 5000.0).abs() < 25.0);
    }
}
