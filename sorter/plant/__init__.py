"""Modbus, MQTT and metrics, and the gateway to the daemon that they share with the page."""
