"""From a way to launch mixes to confirmed causes. Pure: the same seed and costs give the same launches."""
