//! The same calling code, with and without the `rocm` feature.

use adopter_ml_library::Classifier;
use compute_dispatch::Error;

/// Learns three clusters, one of which only a bias can tell from another, and gives the device.
fn learn() -> String {
    const CENTRES: [[f32; 2]; 3] = [[1.0, 0.0], [3.0, 0.0], [0.0, 2.0]];
    let labels: Vec<u32> = (0..30).map(|index| index % 3).collect();
    let noise = (0u8..).map(|index| f32::from(index).sin() * 0.2);
    let centres = labels.iter().flat_map(|&label| CENTRES[label as usize]);
    let samples: Vec<f32> = centres.zip(noise).map(|(x, noise)| x + noise).collect();

    let mut classifier = Classifier::new(2, 3).unwrap();
    classifier.fit(&samples, &labels, 0.5, 100).unwrap();
    assert_eq!(
        classifier.fit(&[0.0; 2], &[3], 0.5, 1),
        Err(Error::IndexOutOfRange)
    );
    assert_eq!(classifier.predict(&samples).unwrap(), labels);
    classifier.device().to_string()
}

#[test]
fn it_learns_on_whatever_this_machine_has() {
    assert_eq!(learn(), compute_dispatch::device("auto").unwrap().id());
}

#[cfg(feature = "rocm")]
#[test]
fn with_the_feature_it_learns_on_an_amd_card() {
    hip_sim::Simulator::new().run(|| assert_eq!(learn(), "rocm:0"));
}
