"""The compiled parts that training and tracking share."""
