"""TFRecord framing and `tf.Example`, read and written without TensorFlow."""
